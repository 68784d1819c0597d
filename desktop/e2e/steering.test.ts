// Cards, corrections, reports, the right panel, and stopping.

import type { Locator } from 'playwright-core'
import { expect, test } from 'vitest'
import { PARENT, startChat } from './rig'

test('a correction shows in the child, on its card and on the timeline, and the parent gets only the new report', async () => {
  const chat = await startChat()
  const { window, model } = chat
  const child = await chat.spawn('Find the leak')
  child.turn.say('Reading the licence')
  await window.shows('Reading the licence', window.call('spawn_subagent'))

  await chat.call(['subagent_followup', { child_session_id: child.id, task: 'Look in the pool' }])
  await window.shows(`Corrected #${child.id}`, window.call('subagent_followup'))
  await window.shows('Interrupted by correction', window.call('spawn_subagent'))
  ;(await model.next('Find the leak')).call(['glob_search', { pattern: '*' }])
  ;(await model.next('Find the leak')).finish('The pool never **closes**.')
  await window.shows('2 rounds · 1 tool call', window.call('subagent_followup'))

  await chat.call(['wait_subagents', {}])
  await window.button(/Report from researcher/).click()
  await window.shows('closes', window.transcript.locator('.report strong'))
  const whole = await window.shows(/Tidy the project[^]*Find the leak[^]*Look in the pool[^]*The pool never closes/)
  expect(whole).not.toMatch(/licence|Cancelled|child_session_id/)

  const barsByLane = (): Promise<unknown[]> =>
    window.panel
      .locator('.timeline li')
      .evaluateAll((lanes) => lanes.map((lane) => [...lane.querySelectorAll('.bar')].map((bar) => bar.ariaLabel)))
  await expect
    .poll(barsByLane)
    .toEqual([[expect.stringMatching(/^Interrupted by correction/), expect.stringMatching(/^Completed.*220 tokens/)]])

  await window.button('View process', window.call('subagent_followup')).click()
  await window.shows(
    /Reading the licence[^]*Interrupted by correction\s+Correction from the parent[^]*Look in the pool/,
  )

  const chinese = await chat.openAgain({ locale: 'zh-CN' })
  await chinese.shows('已纠偏中断', chinese.call('spawn_subagent'))
})

test('a report that comes as a notice lists its files, and the panel reopens the child’s tab', async () => {
  const chat = await startChat()
  const { window, model } = chat
  const child = await chat.spawn('Add a readme', 'coder')
  await window.tab(/coder/).press('Delete')
  chat.turn.finish('It is on its way.')
  await window.shows('1 subagent is working')
  child.turn.call(['write_file', { path: 'README.md', content: 'Hello\n' }])
  ;(await model.next('Add a readme')).finish('Added.')
  ;(await model.next(PARENT)).finish('Done.')
  await window.shows(/Report from coder #\d+\s+Added\.\s+1 file\s+Completed\s+README\.md\s+Done\./)

  await window.button(/coder.*\+1 −0/, window.panel).click()
  await window.shows(/Task from the parent[^]*write_file[^]*Added\./)
})

test('“View process” works while a follow-up’s call is still running', async () => {
  const chat = await startChat()
  const { window } = chat
  const child = await chat.spawn('Find the leak')
  // Calls run in order, so the approval holds the follow-up open.
  chat.turn.call(
    ['shell', { command: 'true', network: true }],
    ['subagent_followup', { child_session_id: child.id, task: 'Look in the pool' }],
  )
  await window.button('Allow').waitFor()
  await window.button('View process', window.call('subagent_followup')).click()
  await window.isOnTab('Find the leak')
})

test('Stop in the parent stops its children, and their tabs show it', async () => {
  const chat = await startChat()
  const { window } = chat
  const child = await chat.spawn('First part')
  await chat.spawn('Second part')
  child.turn.say('Half way')
  await window.shows('Half way')
  await window.button('Stop').click()
  await expect.poll(() => window.tab(/^Stopped with its parent/).count()).toBe(2)
  await window.button('Stop').waitFor({ state: 'detached' })
  await window.tab(/First part/).click()
  await window.shows(/Half way[^]*Stopped/)
})

test('the user hints, corrects, rewinds and stops from the panel and the card, and is told which files that concerns', async () => {
  const chat = await startChat()
  const { window, server } = chat
  const child = await chat.spawn('Write the notes', 'coder')
  await child.call(['write_file', { path: 'notes.md', content: 'Draft\n' }])
  async function steer(from: Locator, action: string, says: RegExp, words?: string): Promise<void> {
    await window.choose(window.button(`Steer coder #${child.id}`, from), action)
    await window.shows(says, window.dialog)
    if (words) await window.dialog.getByRole('textbox').fill(words)
    await window.button(action, window.dialog).click()
  }

  await steer(window.call('spawn_subagent'), 'Hint', /Nothing stops[^]*stays as it is\s+notes\.md/, 'Keep it short')
  await window.dialog.waitFor({ state: 'detached' })
  child.turn.call(['glob_search', { pattern: '*' }])
  expect(await child.next()).toContain('Keep it short')

  await steer(window.panel, 'Correct', /changes so far stay/, 'Write in French')
  expect(await child.next()).toContain('Write in French')
  await window.dialog.waitFor({ state: 'detached' })
  expect(server.read('notes.md')).toBe('Draft\n')
  await window.shows(/Running[^]*You corrected it\s+Write in French/, window.call('spawn_subagent'))

  await steer(window.panel, 'Correct and rewind', /put back[^]*1 file\s+notes\.md/, 'Start afresh')
  await window.shows(/1 file was put back\s+notes\.md/, window.dialog)
  expect(server.read('notes.md')).toBeUndefined()
  await window.button('Done').click()
  await child.next()

  await steer(window.panel, 'Stop', /It stops now/)
  await window.tab(/^Cancelled coder/).click()
  await window.shows(
    /Task from the parent[^]*Hint from you[^]*Correction from you[^]*French[^]*Correction from you[^]*afresh/,
  )
  await window.shows('cued', window.page.locator('.child-header'))
  expect(
    await window.page
      .getByRole('main')
      .getByRole('button', { name: /^Steer/ })
      .count(),
  ).toBe(0)
})

test('`@` in the message box addresses a child, and not the parent', async () => {
  const chat = await startChat()
  const { window } = chat
  await chat.spawn('Read the logs')
  const child = await chat.spawn('Fix the pool', 'coder')
  await window.box.fill('@')
  await expect.poll(() => window.page.getByRole('option').count()).toBe(2)
  await window.box.press('ArrowDown')
  await window.box.press('Enter')
  await window.box.pressSequentially('Leave the pool')
  await window.page.getByRole('radio', { name: 'Correct', exact: true }).check()
  await window.box.press('Enter')
  expect(await child.next()).toContain('Leave the pool')
  expect(await window.box.inputValue()).toBe('')
  expect(await window.transcript.locator('.user').count()).toBe(1)
})
