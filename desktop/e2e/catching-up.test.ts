// Late tabs, reloads, dropped sockets and restarts all end in the same text.

import type { Route, WebSocketRoute } from 'playwright-core'
import { expect, test } from 'vitest'
import { newWindow, PARENT, startChat, TOKEN } from './rig'

test('a late tab, a reload and a dropped socket in mid-sentence give the text of a window that watched throughout', async () => {
  const chat = await startChat()
  const child = await chat.spawn('Tell a story')
  const steady = chat.window
  const reloaded = await chat.openAgain()
  const dropped = await newWindow(chat.server, TOKEN)
  let socket: WebSocketRoute | undefined
  let cut = false
  await dropped.page.routeWebSocket(/stream/, (route) => (cut ? route.close() : (socket = route).connectToServer()))
  await dropped.page.goto(`/#/sessions/${chat.id}`)
  for (const window of [steady, reloaded, dropped]) await window.tab(/Tell a story/).click()

  child.turn.think('Start at the start.')
  child.turn.say('Once upon a ti')
  await dropped.shows('Once upon a ti')
  cut = true
  await socket?.close()
  await dropped.shows('The connection is lost', dropped.page.getByRole('alert'))

  child.turn.say('me, 很久以前.')
  child.turn.call(['glob_search', { pattern: '*' }])
  const second = await chat.model.next('Tell a story')
  second.say('There was a le')
  chat.turn.say('Meanwhile, the parent')
  await steady.shows('There was a le')
  await reloaded.page.reload()
  const late = await chat.openAgain()
  await late.tab(/Tell a story/).click()
  cut = false
  await dropped.shows('There was a le')

  second.say('ak in the pool.')
  const text = await steady.shows(
    /Task from the parent[^]*Once upon a time, 很久以前\.\s+Completed\s+glob_search[^]*There was a leak in the pool\./,
  )
  for (const window of [reloaded, dropped, late]) await expect.poll(() => window.transcript.innerText()).toBe(text)
  await dropped.tab('Chat').click()
  await dropped.shows('Meanwhile, the parent')
})

test('after the server is killed and started again, the window catches up and nothing typed is lost', async () => {
  const chat = await startChat()
  const { window, server, model } = chat
  const child = await chat.spawn('Count the files')
  child.turn.say('Words that are never stored')
  await window.shows('Words that are never stored')

  await server.kill()
  await window.shows('The connection is lost', window.page.getByRole('alert'))
  await window.send('Typed while it was down')
  await window.shows('The server did not answer', window.page.getByRole('alert'))
  await expect.poll(() => window.box.inputValue()).toBe('Typed while it was down')

  await server.start()
  ;(await model.next('Count the files')).finish('There are none.')
  ;(await model.next(PARENT)).say('Back again')
  await window.shows('Back again')
  await window.page.getByRole('alert').waitFor({ state: 'detached' })
  await window.box.press('Enter')
  await window.shows('Typed while it was down')
  await window.tab(/^Completed researcher/).click()
  expect(await window.shows(/Count the files[^]*There are none\./)).not.toContain('never stored')
})

test('on a slow link a message shows as on its way', async () => {
  const { window } = await startChat()
  const held = new Promise<Route>((hold) => void window.page.route('**/messages', hold))
  await window.send('Also the docs')
  await window.shows(/Sending…\s+Also the docs/)
  await window.shows('Waiting for the server', window.page.getByRole('status'))
  await (await held).continue()
  expect(await window.shows(/next step\s+Also the docs/)).not.toContain('Sending')
})
