// The admin's audit page.

import { expect, test } from 'vitest'
import type { Session } from '../src/server/wire'
import { newWindow, startChat, startServer, startWithModel, TOKEN } from './rig'

test('an admin filters every user’s executions and reads their transcripts, and nobody else can', async () => {
  const { server, model } = await startWithModel()
  const guest = server.addUser('guest')
  async function spawn(token: string, task: string): Promise<[parent: number, child: number]> {
    const { id } = await server.api<Session>('POST', '/sessions', {}, token)
    const path = `/sessions/${id}/tools/spawn_subagent`
    const spawned = await server.api<{ child_session_id: number }>('POST', path, { agent_type: 'coder', task }, token)
    return [id, spawned.child_session_id]
  }
  await spawn(TOKEN, 'My own task')
  const [parent, child_session_id] = await spawn(guest, 'A wrong turn')
  await model.next('A wrong turn')
  await server.api(
    'POST',
    `/sessions/${parent}/tools/subagent_followup`,
    { child_session_id, task: 'Turn back' },
    guest,
  )

  const window = await newWindow(server, TOKEN)
  const { page } = window
  const rows = page.locator('tbody tr')
  await page.goto('/')
  await page.getByRole('link', { name: 'Audit' }).click()
  await expect.poll(() => rows.count()).toBe(3)
  expect(await window.barriers()).toEqual([])

  await page.getByLabel('User').selectOption('guest')
  await expect.poll(() => rows.count()).toBe(2)
  await page.getByLabel('End reason').selectOption('Interrupted by correction')
  await expect.poll(() => rows.allInnerTexts()).toEqual([expect.stringContaining('A wrong turn')])
  await rows.getByRole('link', { name: /^Subagent/ }).click()
  await window.shows(/A wrong turn\s+Interrupted by correction[^]*Turn back/)
  await page.reload()
  await window.shows(/Task from the (parent|user)[^]*Correction from the (parent|user)/)

  await server.api('DELETE', `/sessions/${parent}`, undefined, guest)
  await page.goBack()
  await window.shows(/guest\s+coder\s+Spawn[^]*Deleted, with its texts/, rows)
  await page.getByLabel('Until').fill('2001-01-01')
  await window.shows('No executions', page.getByRole('main'))

  const other = await newWindow(server, guest)
  await other.page.goto('/#/audit')
  await other.button('Run the demo').waitFor()
  expect(await other.page.getByRole('link', { name: 'Audit' }).count()).toBe(0)
})

test('an admin sees the images in another user’s transcript', async () => {
  const server = await startServer({ MIDCOURSE_TOKEN: TOKEN })
  const guest = server.addUser('guest')
  const window = await newWindow(server, TOKEN)
  const picture = await window.page.screenshot({ clip: { x: 0, y: 0, width: 200, height: 100 } })
  const { id } = await server.api<Session>('POST', '/sessions', {}, guest)
  const images = [`data:image/png;base64,${picture.toString('base64')}`]
  await server.api('POST', `/sessions/${id}/messages`, { content: 'Look', images }, guest)

  await window.page.goto(`/#/audit/${id}`)
  const image = window.transcript.locator('img')
  await expect.poll(() => image.evaluate((shown: HTMLImageElement) => shown.naturalWidth)).toBe(200)
})

test('a transcript that is opened by its address says how each child ended', async () => {
  const chat = await startChat()
  const child = await chat.spawn('Look around')
  child.turn.refuse('No credit')
  await chat.call(['wait_subagents', {}])
  await chat.window.page.goto(`/#/audit/${chat.id}`)
  await chat.window.shows('Stored transcript', chat.window.page.getByRole('main'))
  await chat.window.shows(/Failed[^]*No credit/, chat.window.call('spawn_subagent'))
})
