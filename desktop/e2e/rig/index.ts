// A server, its model and any number of windows, made for one test and removed after it.

import type { BrowserContextOptions } from 'playwright-core'
import { expect, onTestFinished } from 'vitest'
import type { NewSession, Session } from '../../src/server/wire'
import { Model, type ToolCall, type Turn } from './model'
import { Server } from './server'
import { Window } from './window'

export const TOKEN = 'a-token-for-the-desktop-tests'
/** The first message of the session that `startChat` opens, by which the model knows it. */
export const PARENT = 'Tidy the project'

export async function startServer(settings: Record<string, string>, cwd?: string): Promise<Server> {
  const server = new Server(settings)
  onTestFinished(() => server.remove())
  await server.start(cwd)
  return server
}

export async function startWithModel(settings = {}): Promise<{ server: Server; model: Model }> {
  const model = new Model()
  onTestFinished(() => model.stop())
  const named = { MIDCOURSE_TOKEN: TOKEN, MIDCOURSE_MODEL: 'cued', MIDCOURSE_MODEL_URL: await model.start() }
  return { model, server: await startServer({ ...named, ...settings }) }
}

/** A window that has opened no page yet. It is signed in if given a token. */
export async function newWindow(server: Server, token?: string, options: BrowserContextOptions = {}): Promise<Window> {
  const localStorage = token ? [{ name: 'midcourse.token', value: token }] : []
  const storageState = { cookies: [], origins: [{ origin: server.url, localStorage }] }
  const window = await Window.create(server.url, { baseURL: server.url, storageState, ...options })
  onTestFinished(async () => {
    await window.page.context().close()
    expect(window.faults).toEqual([])
  })
  return window
}

/** `turn` is the child's open model request. */
export class Child {
  constructor(
    readonly id: number,
    readonly taskId: number,
    public turn: Turn,
    private readonly request: () => Promise<Turn>,
  ) {}

  /** Waits for its next request, and returns all that the model is sent. */
  async next(): Promise<string> {
    this.turn = await this.request()
    return JSON.stringify(this.turn.request.messages)
  }

  async call(...calls: ToolCall[]): Promise<void> {
    this.turn.call(...calls)
    await this.next()
  }
}

/** A session on show whose model the test plays. `turn` is the parent's open model request. */
export class Chat {
  constructor(
    readonly server: Server,
    readonly model: Model,
    readonly window: Window,
    readonly id: number,
    public turn: Turn,
  ) {}

  /** Ends the parent's reply with calls, and waits for the request that carries their results. */
  async call(...calls: ToolCall[]): Promise<void> {
    this.turn.call(...calls)
    this.turn = await this.model.next(PARENT)
  }

  async spawn(task: string, agent_type = 'researcher', isolation?: 'worktree'): Promise<Child> {
    await this.call(['spawn_subagent', { agent_type, task, isolation }])
    const request = (): Promise<Turn> => this.model.next(task)
    const { child_session_id, task_id } = JSON.parse(this.turn.result)
    return new Child(child_session_id, task_id, await request(), request)
  }

  async openAgain(options: BrowserContextOptions = {}): Promise<Window> {
    const window = await newWindow(this.server, TOKEN, options)
    await window.page.goto(`/#/sessions/${this.id}`)
    return window
  }
}

export async function startChat(session: NewSession = {}, settings = {}): Promise<Chat> {
  const { server, model } = await startWithModel(settings)
  const { id } = await server.api<Session>('POST', '/sessions', { workspace: server.workspace, ...session })
  const window = await newWindow(server, TOKEN)
  await window.page.goto(`/#/sessions/${id}`)
  await window.shows('Nothing here yet')
  await window.send(PARENT)
  return new Chat(server, model, window, id, await model.next(PARENT))
}
