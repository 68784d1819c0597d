// Cards, corrections, reports, the right panel, and stopping.

import { execFileSync } from 'node:child_process'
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
  await window.shows(/Report from coder #\d+\s+Added\.\s+1 file\s+Completed\s+README\.md\s+\+1 −0\s+Done\./)

  await window.button(/coder.*\+1 −0/, window.panel).click()
  await window.shows(/Task from the parent[^]*write_file[^]*Added\./)
})

test('the card of a child in a worktree names its branch', async () => {
  const chat = await startChat()
  const git = (...words: string[]): unknown =>
    execFileSync('git', words, { cwd: chat.server.workspace, env: { PATH: process.env.PATH }, stdio: 'pipe' })
  git('init')
  git('-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '--allow-empty', '--message=Start')
  await chat.call(['spawn_subagent', { agent_type: 'coder', task: 'Fix the parser', isolation: 'worktree' }])
  await chat.window.shows(/midcourse\/\w+\/fix-the-parser/, chat.window.call('spawn_subagent'))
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
