// Long transcripts, and following the stream.

import { expect, test } from 'vitest'
import { startChat } from './rig'
import { growHistory, loadAll } from './rig/history'
import type { Window } from './rig/window'

const distanceToEnd = (window: Window): Promise<number> =>
  window.transcript.getByRole('region').evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight)

test('the view follows the stream until the reader scrolls up, and keeps their place across tabs', async () => {
  const chat = await startChat()
  const { window } = chat
  await chat.spawn('Look around')
  await growHistory(chat, 100)
  chat.turn.say('A line.\n\n'.repeat(10) + 'First end.')
  await window.shows('First end.')
  await expect.poll(() => distanceToEnd(window)).toBeLessThan(5)

  await window.transcript.hover()
  await window.page.mouse.wheel(0, -900)
  await expect.poll(() => distanceToEnd(window)).toBeGreaterThan(850)
  const mark = window.transcript.getByText('Round 4 looks')
  const place = (await mark.boundingBox())?.y
  chat.turn.say('\n\nAnother.'.repeat(10) + 'Second end.')
  await window.shows('Second end.')
  expect((await mark.boundingBox())?.y).toBe(place)

  await window.tab(/Look around/).click()
  await window.tab('Chat').click()
  await expect.poll(async () => (await mark.boundingBox())?.y).toBeCloseTo(place ?? 0, -1)

  await window.button('Jump to latest').click()
  chat.turn.say('\n\nMore.'.repeat(10) + 'Third end.')
  await window.shows('Third end.')
  await expect.poll(() => distanceToEnd(window)).toBeLessThan(5)
})

test(
  '5,000 messages open at their end, page back to their start, and draw only what is in sight',
  { timeout: 240_000 },
  async () => {
    const chat = await startChat({}, { MIDCOURSE_MAX_ROUNDS: '1000' })
    await chat.window.page.goto('/#/')
    await growHistory(chat, 5000)
    const window = await chat.openAgain()
    await window.shows('Find *.23')
    await expect.poll(() => distanceToEnd(window)).toBeLessThan(5)
    await loadAll({ window })
    expect(await window.transcript.locator('.row').count()).toBeLessThan(100)
  },
)
