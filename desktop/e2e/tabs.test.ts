// The kinds of tab, and what a child's tab shows.

import { expect, test } from 'vitest'
import { startChat } from './rig'
import type { ToolCall } from './rig/model'

test('a child’s tab opens behind someone typing, and shows its whole conversation read-only', async () => {
  const chat = await startChat()
  const { window, model } = chat
  await window.box.pressSequentially('still ')
  const child = await chat.spawn('Write the greeting', 'coder')
  await window.tab('coder: Write the greeting').waitFor()
  await window.page.keyboard.type('typing')
  await expect.poll(() => window.box.inputValue()).toBe('still typing')

  await window.tab(/coder/).click()
  child.turn.think('A function will do.')
  child.turn.say('**Plan**\n\n```rust\nfn greet() {}\n```\n')
  await window.shows('A function will do.')
  await window.shows('Plan', window.transcript.locator('strong'))
  await window.shows('fn', window.transcript.locator('.hljs-keyword'))

  child.turn.call(['write_file', { path: 'greet.rs', content: 'fn greet() {}\n' }])
  await model.next('Write the greeting')
  await window.unfold('write_file')
  await window.shows(/Arguments[^]*greet\.rs[^]*Result/, window.call('write_file'))
  await window.shows('fn greet() {}', window.call('write_file').locator('.diff-line.added'))

  const controls = [
    window.page.getByRole('main').getByRole('textbox'),
    window.button('Stop'),
    window.page.getByRole('dialog'),
  ]
  expect(await Promise.all(controls.map((control) => control.count()))).toEqual([0, 0, 0])
  await window.tab('Chat').click()
  await window.button('Stop').waitFor()
  await expect.poll(() => window.box.inputValue()).toBe('still typing')
})

test('chat, subagent, side task and diff tabs close one by one, and a closed tab is unsubscribed', async () => {
  const chat = await startChat()
  const { window, model } = chat
  const { page } = window
  const child = await chat.spawn('Look around')
  await chat.call(['write_file', { path: 'notes.md', content: 'one\ntwo\n' }])
  await window.button(/^notes\.md/).click()
  await window.shows(/one[^]*two/, page.locator('.diff-line.added'))

  await window.button('New side task').press('Enter')
  await page.getByRole('dialog').getByRole('textbox').fill('What is a lease?')
  await page.getByLabel('Start from a copy').uncheck()
  await window.button('Start').click()
  ;(await model.next('What is a lease?')).finish('A lock that expires.')
  await window.shows('A lock that expires.')
  await window.send('And an epoch?')
  ;(await model.next('What is a lease?')).finish('Its number.')
  await window.shows('Its number.')

  const kinds = (): Promise<unknown[]> =>
    page.getByRole('tab').evaluateAll((tabs) => tabs.map((tab) => tab.dataset.tab?.split('-')[0]))
  await expect.poll(kinds).toEqual(['chat', 'subagent', 'diff', 'side'])
  await window
    .tab(/Look around/)
    .locator('.close')
    .click()
  await expect.poll(kinds).toEqual(['chat', 'diff', 'side'])
  await expect.poll(() => window.sent).toContain(`unsubscribe ${child.id}`)
  await window.tab(/notes\.md/).press('Delete')
  await expect.poll(kinds).toEqual(['chat', 'side'])

  await page.reload()
  await window.button(/researcher.*Look around/, window.panel.locator('.children')).waitFor()
  // The executions, which the timeline draws, are what would open the child's tab again.
  await window.panel.locator('.timeline').waitFor()
  await expect.poll(kinds).toEqual(['chat', 'side'])
})

test('twenty tabs stay readable, and each is reached by keyboard or from the menu', async () => {
  const chat = await startChat({}, { MIDCOURSE_MAX_SUBAGENTS: '20' })
  const { window } = chat
  const { page } = window
  const spawn = (n: number): ToolCall => ['spawn_subagent', { agent_type: 'researcher', task: `Part ${n + 1}.` }]
  await chat.call(...Array.from({ length: 20 }, (_, n) => spawn(n)))
  await expect.poll(() => window.tab(/researcher: Part/).count()).toBe(20)
  const widths = await window.tab(/researcher/).evaluateAll((tabs) => tabs.map((tab) => tab.clientWidth))
  expect(Math.min(...widths)).toBeGreaterThan(120)

  await window.tab('Chat').press('End')
  await window.shows(/Task from the parent[^]*Part 20\./)
  await page.keyboard.press('ArrowLeft')
  await window.shows(/Task from the parent[^]*Part 19\./)
  await window.button('All 21 tabs').click()
  await page.getByRole('menuitem', { name: 'Part 7.' }).click()
  await window.shows(/Task from the parent[^]*Part 7\./)
  expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBe(0)
})
