// Approvals and questions, which are answered in the tab of whoever asks.

import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { newWindow, PARENT, startChat, startWithModel } from './rig'

test('a LOCAL child’s approval is flagged everywhere, outlasts a reload, and is answered in its tab', async () => {
  const chat = await startChat({ executionMode: 'LOCAL' })
  const { window, server, model } = chat
  await server.startExecutor()
  const child = await chat.spawn('Leave a mark', 'coder')
  child.turn.call(['shell', { command: 'echo here > mark.txt' }])
  await window.tab(/^Needs you coder/).waitFor()
  await window.page.getByRole('link', { name: /^Needs you/ }).waitFor()

  await window.page.reload()
  await window.button(/coder #\d+ needs you/).click()
  await window.shows('echo here > mark.txt', window.page.getByRole('form', { name: 'Allow shell?' }))
  await window.button('Allow').click()
  await model.next('Leave a mark')
  expect(readFileSync(join(server.workspace, 'mark.txt'), 'utf8')).toBe('here\n')
  await window.tab(/^Running coder/).waitFor()
  await window.button('Allow').waitFor({ state: 'detached' })
})

test('a denial’s reason reaches the model, and a remembered approval is not asked again until it is forgotten', async () => {
  const chat = await startChat({ permissionLevel: 'READ_ONLY' })
  const { window, model } = chat
  const write = (path: string): Promise<void> => chat.call(['write_file', { path, content: 'x' }])

  chat.turn.call(['write_file', { path: 'a.txt', content: 'x' }])
  await window.page.getByLabel('Reason for a denial').fill('Call it b.txt')
  await window.button('Deny').click()
  chat.turn = await model.next(PARENT)
  expect(chat.turn.result).toContain('Call it b.txt')

  const written = write('b.txt')
  await window.shows('b.txt', window.page.getByRole('form', { name: 'Allow write_file?' }))
  await window.page.getByLabel('always allow write_file').check()
  await window.button('Allow').click()
  await written
  await write('c.txt')
  await window.button(/^c\.txt/).waitFor()

  await window.choose(window.button('Read only'), 'Remembered approvals')
  await window.button('Forget write_file').click()
  await window.shows('remembers no approval', window.dialog)
  await window.button('Done').click()
  chat.turn.call(['write_file', { path: 'd.txt', content: 'x' }])
  await window.button('Allow').waitFor()
})

test('a child’s questions take options and the user’s own words, and close in every window', async () => {
  const chat = await startChat()
  const { window, model } = chat
  const child = await chat.spawn('Pick a store')
  const options = [{ label: 'SQLite', description: 'One file' }, { label: 'PostgreSQL' }]
  const questions = [
    { question: 'Which first?', header: 'Store', options },
    { question: 'Which in tests?', header: 'Tests', options, multiSelect: true },
  ]
  child.turn.call(['ask_user_questions', { questions }])
  const other = await chat.openAgain()
  for (const each of [other, window]) await each.tab(/^Needs you researcher/).click()
  await other.button('Answer').waitFor()

  await window.page.getByRole('radio', { name: 'SQLite' }).check()
  for (const name of ['SQLite', 'PostgreSQL']) await window.page.getByRole('checkbox', { name }).check()
  await window.page.getByLabel('Your own answer').last().fill('and a mock')
  await window.button('Answer').click()
  expect(JSON.parse((await model.next('Pick a store')).result).answers).toMatchObject([
    { selectedLabels: ['SQLite'] },
    { selectedLabels: ['SQLite', 'PostgreSQL'], customInput: 'and a mock' },
  ])
  await other.button('Answer').waitFor({ state: 'detached' })
})

test('a double click on Allow answers only the approval that was on screen', async () => {
  const chat = await startChat({ permissionLevel: 'READ_ONLY' })
  const { window, server } = chat
  const { page } = window
  writeFileSync(join(server.workspace, 'precious.txt'), 'x')
  chat.turn.call(['shell', { command: 'echo fine' }], ['shell', { command: 'rm precious.txt' }])
  await window.button('Allow').click({ trial: true })
  // Time stands still, so the second click falls in the new prompt's first moment however slow the machine is.
  await page.clock.install()
  await page.clock.pauseAt(Date.now() + 5000)
  await window.button('Allow').click()
  const form = page.getByRole('form', { name: 'Allow shell?' })
  const next = async (): Promise<string[]> => (await page.clock.runFor(60), form.allInnerTexts())
  await expect.poll(next).toEqual([expect.stringContaining('rm precious.txt')])
  await window.button('Allow').click({ force: true })

  await page.clock.resume()
  await window.button('Deny').click()
  await chat.model.next(PARENT)
  expect(readFileSync(join(server.workspace, 'precious.txt'), 'utf8')).toBe('x')
})

test('an approval spells out what cannot be seen', async () => {
  const { window, turn } = await startChat({ permissionLevel: 'READ_ONLY' })
  turn.call(['shell', { command: 'cat \u202Etxt.terces' }])
  const form = window.page.getByRole('form', { name: 'Allow shell?' })
  expect(await window.shows(/cat ⟨U\+202E⟩txt\.terces[^]*cannot be seen/, form)).not.toContain('\u202E')
})

test('a half-made answer outlasts a change of tab, a choice can be cleared, and what was answered can be read', async () => {
  const chat = await startChat()
  const { window, model } = chat
  const { page } = window
  await chat.spawn('Look around')
  const options = [{ label: 'Yes' }, { label: 'No' }]
  const questions = ['Rename it?', 'Move it?'].map((question) => ({ question, options }))
  chat.turn.call(['ask_user_questions', { questions }])
  await page.getByRole('radio', { name: 'Yes' }).first().check()
  await page.getByLabel('Your own answer').last().fill('To lib/')
  await window.tab(/Look around/).click()
  await window.shows('Task from the parent')
  await window.tab(/Chat/).click()
  await window.button('Clear the choice').click()
  await window.shows('1 question will be skipped', page.getByRole('form'))
  await window.button('Answer').click()
  await window.shows(/Rename it\?\s+Skipped\s+Move it\?\s+To lib\//, window.call('ask_user_questions'))

  ;(await model.next(PARENT)).call(['ask_user_questions', { questions }])
  await window.button('Skip').click()
  expect(JSON.parse((await model.next(PARENT)).result).answers).toMatchObject([
    { selectedLabels: [] },
    { selectedLabels: [] },
  ])
})

test.each(['CLOUD', 'LOCAL'] as const)('a %s approval to replace a file shows the diff', async (executionMode) => {
  const chat = await startChat({ executionMode, permissionLevel: 'READ_ONLY' })
  const { window, server } = chat
  if (executionMode === 'LOCAL') await server.startExecutor()
  server.write('plan.md', 'Keep\nPrecious\n')
  chat.turn.call(['read_file', { path: 'plan.md' }], ['write_file', { path: 'plan.md', content: 'Keep\n' }])
  const form = window.page.getByRole('form', { name: 'Allow write_file?' })
  await window.shows(/read-only[^]*existing file\s+plan\.md/, form)
  await window.shows('Precious', form.locator('.deleted'))
  expect(server.read('plan.md')).toBe('Keep\nPrecious\n')
})

test('a user who is no admin is not offered an Allow that would be refused', async () => {
  const { server, model } = await startWithModel()
  const window = await newWindow(server, server.addUser('guest'))
  await window.page.goto('/')
  await window.page.getByLabel('Task').fill(PARENT)
  await window.button('Start').click()
  ;(await model.next(PARENT)).call(['shell', { command: 'true', unsandboxed: true }])
  await window.shows('you can only deny it', window.page.getByRole('form', { name: 'Allow shell?' }))
  expect(await window.button('Allow').count()).toBe(0)
})
