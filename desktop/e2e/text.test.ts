// Long and streaming text.

import { expect, test } from 'vitest'
import { startChat } from './rig'

test('a selection outlasts the stream, and the storing of its reply', async () => {
  const { window, turn } = await startChat()
  const selected = (): Promise<string> => window.page.evaluate(() => String(getSelection()))
  turn.say('The **pool** leaks')
  await window.shows('The pool leaks')
  await window.transcript.locator('strong').dblclick()
  turn.say(' under load.')
  await window.shows('under load.')
  expect(await selected()).toBe('pool')
  turn.finish()
  await window.transcript.locator('.stored').waitFor()
  await expect.poll(selected).toBe('pool')
})

test('a long paste is folded', async () => {
  const { window } = await startChat()
  await window.send(Array.from({ length: 200 }, (_, n) => `line ${n}`).join('\n'))
  expect(await window.shows(/next step[^]*line 9…/)).not.toContain('line 199')
  await window.button(/^Show all/).press('Enter')
  await window.shows('line 199')
})
