// Approvals and questions, which are answered in the tab of whoever asks.

import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { PARENT, startChat } from './rig'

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

test('a denial’s reason reaches the model, and a remembered approval is not asked again', async () => {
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
