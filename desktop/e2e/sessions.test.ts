// Signing in, the demo, and creating, finding, renaming and deleting sessions.

import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import type { Session } from '../src/server/wire'
import { newWindow, PARENT, startChat, startServer, startWithModel, TOKEN } from './rig'
import type { Window } from './rig/window'

test('the printed link signs in once and until sign-out, and one click runs the demo to its correction', async () => {
  const server = await startServer({})
  writeFileSync(join(server.workspace, 'main.rs'), 'fn main() {} // TODO: greet\n')
  const window = await newWindow(server)
  const { page } = window
  await page.goto(server.link)
  await window.button('Run the demo').click()
  expect(page.url()).not.toContain('signin')

  await window.shows('Scripted demo', page.locator('.page-header'))
  await expect.poll(() => window.tab(/researcher|coder/).count()).toBe(3)
  await window.panel.getByRole('img', { name: /^Interrupted by correction/ }).waitFor({ timeout: 60_000 })
  await window.shows('This was the scripted demo')

  const late = await newWindow(server)
  await late.page.goto(server.link)
  await late.shows('That link has been used', late.page.getByRole('alert'))

  const token = String(await page.evaluate(() => localStorage.getItem('midcourse.token')))
  await window.choose(window.button('Settings'), 'Sign out')
  await window.button('Sign in').waitFor()
  expect(await page.getByRole('alert').count()).toBe(0)
  await expect(server.api('GET', '/users/me', undefined, token)).rejects.toThrow('revoked')
})

test('a pasted token signs in, a wrong one is refused, and signing out forgets it', async () => {
  const { server } = await startWithModel()
  async function refused(wrong: string): Promise<Window> {
    const window = await newWindow(server)
    await window.page.goto('/')
    await window.page.getByLabel('Token').fill(wrong)
    await window.button('Sign in').click()
    await window.shows('does not know that token', window.page.getByRole('alert'))
    return window
  }
  await refused('令牌')
  const window = await refused('wrong')
  const { page } = window
  await page.getByLabel('Token').fill(` ${TOKEN} `)
  await window.button('Sign in').click()
  await window.shows('No sessions yet', page.getByRole('navigation'))

  await window.button('Settings').click()
  await page.getByRole('menuitem', { name: 'Sign out' }).click()
  await window.button('Sign in').waitFor()
  expect(JSON.stringify(await page.context().storageState())).not.toContain(TOKEN)
})

test('revoking the token in use returns to signing in, with the reason', async () => {
  const { server } = await startWithModel()
  const { id, token } = await server.api<{ id: number; token: string }>('POST', '/tokens', { label: 'laptop' })
  const window = await newWindow(server, token)
  await window.page.goto('/')
  await window.page.getByRole('img', { name: 'Connected', exact: true }).waitFor()
  await server.api('DELETE', `/tokens/${id}`)
  await window.shows('no longer valid', window.page.locator('.sign-in'))
})

test('a session is created with its workspace and permission level, and a refusal keeps the task', async () => {
  const { server, model } = await startWithModel()
  const window = await newWindow(server, TOKEN)
  const { page } = window
  await page.goto('/')
  await page.getByLabel('Task').fill(PARENT)
  await page.getByLabel('Permissions').selectOption('Read only')
  await page.getByLabel('Workspace').fill(join(server.workspace, 'missing'))
  await window.button('Start').click()
  await window.shows('missing', page.getByRole('alert'))

  await page.getByLabel('Workspace').fill('~/project')
  await window.button('Start').click()
  ;(await model.next(PARENT)).finish('All tidy.')
  await window.shows('All tidy.')
  expect(await server.api('GET', '/sessions')).toMatchObject([
    { title: PARENT, workspace: server.workspace, permissionLevel: 'READ_ONLY', executionMode: 'CLOUD' },
  ])
})

test('a user who is no admin is offered full access and a folder only on their own machine', async () => {
  const { server } = await startWithModel()
  const window = await newWindow(server, server.addUser('guest'))
  const { page } = window
  const offered = async (): Promise<number[]> =>
    Promise.all([page.getByRole('option', { name: 'Full access' }).count(), page.getByLabel('Workspace').count()])
  await page.goto('/')
  await window.shows('demo (scripted)', page.getByLabel('Model'))
  expect(await offered()).toEqual([0, 0])
  await page.getByLabel('Tools run on').selectOption('My machine')
  await expect.poll(offered).toEqual([1, 1])
  await window.shows(`midcourse local --server ${server.url}`, page.getByRole('main'))

  await window.button('Add a new token to the command').click()
  const token = /=(\S+)/.exec(await window.shows('MIDCOURSE_TOKEN=', page.locator('pre')))?.[1]
  expect(await server.api('GET', '/users/me', undefined, token)).toMatchObject({ name: 'guest' })
})

test('sessions are searched, renamed and deleted, and another window follows', async () => {
  const { server } = await startWithModel()
  const { id } = await server.api<Session>('POST', '/sessions', { title: 'Fix login' })
  const [window, other] = [await newWindow(server, TOKEN), await newWindow(server, TOKEN)]
  const { page } = window
  await page.goto('/')
  await other.page.goto(`/#/sessions/${id}`)
  await other.shows('Nothing here yet')
  await other.page.getByRole('link', { name: 'Fix login' }).waitFor()
  await server.api('POST', '/sessions', { title: 'Audit deps' })
  await other.page.getByRole('link', { name: 'Audit deps' }).waitFor()

  await page.getByRole('searchbox').fill('LOGIN')
  await expect.poll(() => page.getByRole('listitem').allInnerTexts()).toEqual([expect.stringContaining('Fix login')])

  await window.button('Actions for Fix login').click()
  await page.getByRole('menuitem', { name: 'Rename' }).click()
  await page.getByRole('textbox', { name: 'Title' }).fill('Fix the login page')
  await page.getByRole('textbox', { name: 'Title' }).press('Enter')
  await other.shows('Fix the login page', other.page.getByRole('heading', { level: 1 }))

  await window.button('Actions for Fix the login page').click()
  await page.getByRole('menuitem', { name: 'Delete' }).click()
  await window.button('Delete').click()
  await other.shows('New session', other.page.getByRole('heading', { level: 1 }))
  await other.page.goto(`/#/sessions/${id}`)
  await other.shows('No such session', other.page.getByRole('main'))
})

test('a message to a busy parent waits in sight, then takes its place once', async () => {
  const { window, turn, model } = await startChat()
  turn.say('Starting.')
  await window.send('Also the docs')
  await window.shows(/Waits for the agent’s next step\s+Also the docs/)
  await window.page.reload()
  await window.shows(/Waits for the agent’s next step\s+Also the docs/)

  turn.finish()
  ;(await model.next(PARENT)).finish('Docs too.')
  await window.shows(/Starting\.\s+You\s+[\d:]+\s+Also the docs\s+Docs too\.\s*$/)
})

test('a run that fails shows the provider’s message', async () => {
  const { window, turn } = await startChat()
  turn.refuse('This key has no credit')
  await window.shows(/The run failed\s+.*This key has no credit/)
  await window.page.getByRole('link', { name: /^Failed/ }).waitFor()
})

test('whoever signs in next finds no draft, in the window that signed out or in another', async () => {
  const { server } = await startWithModel()
  const guest = server.addUser('guest')
  const window = await newWindow(server, TOKEN)
  const pages = [window.page, await window.page.context().newPage()]
  for (const page of pages) {
    await page.goto('/')
    await page.getByLabel('Task').fill('A private plan')
  }
  await window.button('Settings').click()
  await window.page.getByRole('menuitem', { name: 'Sign out' }).click()
  await window.page.getByLabel('Token').fill(guest)
  await window.button('Sign in').click()
  for (const page of pages) {
    await window.shows('guest', page.getByRole('navigation'))
    expect(await page.getByLabel('Task').inputValue()).toBe('')
    expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain('private')
  }
})

test('a long list flags an old session that asks, pages on after a delete, and keeps a search current', async () => {
  const chat = await startChat()
  const { server } = chat
  const ids: number[] = []
  for (let n = 1; n <= 52; n++) ids.push((await server.api<Session>('POST', '/sessions', { title: `Part ${n}.` })).id)
  const window = await newWindow(server, TOKEN)
  const { page } = window
  const list = page.getByRole('navigation')
  await page.goto('/')
  await window.shows('Part 3.', list)
  chat.turn.call(['ask_user_questions', { questions: [{ question: 'Why?' }] }])
  await page.getByRole('link', { name: `Needs you ${PARENT}` }).waitFor()

  await server.api('DELETE', `/sessions/${ids[2]}`)
  await page.getByRole('link', { name: 'Part 3.' }).waitFor({ state: 'detached' })
  await window.button('Show more').click()
  await window.shows(/Part 4\.[^]*Part 2\.[^]*Part 1\./, list)

  const found = (): Promise<string[]> => list.locator('li a .clip').allInnerTexts()
  await page.getByRole('searchbox').fill('part 52')
  await expect.poll(found).toEqual(['Part 52.'])
  await server.api('PATCH', `/sessions/${ids[51]}`, { title: 'Other' })
  await server.api('PATCH', `/sessions/${ids[0]}`, { title: 'Now part 52' })
  await expect.poll(found).toEqual(['Now part 52'])
})

test('a side task is flagged when it asks, shows the children that it inherited as they are, and can be renamed and deleted', async () => {
  const chat = await startChat()
  const { window, server, model } = chat
  const { page } = window
  ;(await chat.spawn('Look around')).turn.finish('Nothing.')
  await chat.call(['wait_subagents', {}])
  await window.tab(/Look around/).press('Delete')
  await server.api('POST', `/sessions/${chat.id}/side-tasks`, { content: 'Explain', inheritContext: true })
  ;(await model.next(PARENT)).call(['ask_user_questions', { questions: [{ question: 'Why?' }] }])
  await window.button('Side task “Explain” needs you').click()
  await window.button('Skip').waitFor()
  await window.button('View process', window.call('spawn_subagent')).press('Enter')
  await window.tab(/^Completed researcher/).waitFor()

  await window.button('Actions for Explain').click()
  await page.getByRole('menuitem', { name: 'Rename' }).click()
  await page.getByRole('textbox', { name: 'Title' }).fill('Leases')
  await window.button('Rename').click()
  await window.tab(/Side task: Leases/).waitFor()
  await window.button('Actions for Leases').click()
  await page.getByRole('menuitem', { name: 'Delete' }).click()
  await window.button('Delete').click()
  await window.tab(/Side task/).waitFor({ state: 'detached' })
  await window.button('Actions for Leases').waitFor({ state: 'detached' })
})

test('a notification says when a session out of sight needs the user, and when it has finished', async () => {
  const chat = await startChat()
  const window = await newWindow(chat.server, TOKEN)
  const { page } = window
  // A headless browser has nowhere to show one.
  await page.addInitScript(`window.told = []
    window.Notification = class {
      static requestPermission = async () => 'granted'
      constructor(title, { body }) { told.push(title + ': ' + body) }
    }`)
  await page.goto('/')
  await window.button('Settings').click()
  await page.getByRole('menuitemcheckbox', { name: 'Notifications' }).click()
  await page.getByRole('link', { name: /^Running/ }).waitFor()
  chat.turn.call(['ask_user_questions', { questions: [{ question: 'Why?' }] }])
  await chat.window.button('Skip').click()
  ;(await chat.model.next(PARENT)).finish('Done.')
  await expect
    .poll(() => page.evaluate('told'))
    .toEqual([`${PARENT}: It needs your approval or your answer.`, `${PARENT}: It has finished.`])
})
