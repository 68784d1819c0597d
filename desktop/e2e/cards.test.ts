// A card says what is true now, and the same after a reload.

import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { PARENT, startChat } from './rig'
import type { Window } from './rig/window'

async function showsAlsoAfterReload(window: Window, text: RegExp): Promise<void> {
  await window.shows(text)
  await window.page.reload()
  await window.shows(text)
}

test('a command is queued, runs with its output, and fails, is denied or is stopped', async () => {
  const chat = await startChat({ permissionLevel: 'FULL' })
  const { window, server } = chat
  const held = (name: string): string => `until [ -e ${name} ]; do sleep 0.1; done`
  chat.turn.call(
    ['shell', { command: `printf '\\033[31mhalf%s\\033[0m\\n' way; ${held('go')}; exit 1` }],
    ['shell', { command: held('never') }],
    ['glob_search', { pattern: '*' }],
  )
  await showsAlsoAfterReload(window, /Running\s+shell[^]*\nhalfway\s+Queued\s+shell[^]*Queued\s+glob_search/)
  server.write('go', '')
  await window.shows(/Failed\s+shell[^]*Exit code 1[^]*Running\s+shell[^]*Queued\s+glob_search/)
  expect(await window.transcript.locator('[data-tool]').count()).toBe(3)
  await window.button('Stop').click()
  await showsAlsoAfterReload(window, /Exit code 1[^]*Stopped\s+shell[^]*Stopped\s+glob_search/)

  await server.api('PATCH', `/sessions/${chat.id}`, { permissionLevel: 'READ_ONLY' })
  await window.send('Go on')
  ;(await chat.model.next(PARENT)).call(['write_file', { path: 'a', content: '' }])
  await window.page.getByLabel('Reason for a denial').fill('Not there')
  await window.button('Deny').click()
  await showsAlsoAfterReload(window, /Denied\s+write_file[^]*Reason given: Not there/)
})

test('a child whose tab is closed keeps its tokens, and its card says what it waits for', async () => {
  const chat = await startChat()
  const { window } = chat
  const child = await chat.spawn('Look around')
  await window.tab(/Look around/).press('Delete')
  await child.call(['glob_search', { pattern: '*' }])
  await showsAlsoAfterReload(window, /1 round · 1 tool call · 110 tokens/)
  child.turn.busy('Slow down', 300)
  await showsAlsoAfterReload(
    window,
    /Waiting\s+Look around\s+The model’s provider is busy · next try in \d min.*Slow down/,
  )
  await window.button('View process').click()
  await window.shows(/provider is busy · next try in/)
})

test('a reply that was cut off or is empty says so', async () => {
  const { window, model, turn } = await startChat()
  turn.say('The first half')
  turn.cutOff()
  ;(await model.next(PARENT)).finish()
  await showsAlsoAfterReload(window, /The first half\s+Cut off at the token limit[^]*Empty reply/)
})

test('a LOCAL call says that it waits for an executor, and why one in another folder will not do', async () => {
  const chat = await startChat({ executionMode: 'LOCAL', workspace: '~/project/app' })
  const { window, server, model } = chat
  mkdirSync(join(server.workspace, 'app'))
  server.write('app/found.txt', '')
  chat.turn.call(['glob_search', { pattern: '*' }])
  await showsAlsoAfterReload(window, /Waiting\s+glob_search[^]*Waiting for an executor/)
  const stop = await server.startExecutor()
  const turn = await model.next(PARENT)
  expect(turn.result).toContain('found.txt')

  await stop()
  await server.startExecutor(join(server.workspace, 'app'))
  turn.call(['glob_search', { pattern: '*.rs' }])
  await window.shows('in the same folder as before')
})
