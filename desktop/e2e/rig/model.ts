// A Chat Completions server whose every chunk is sent on a test's cue.

import { once } from 'node:events'
import { createServer, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'

export type ToolCall = [name: string, parameters: object]

interface Request {
  messages: { role: string; content: string | null }[]
}

let callCount = 0

/** One model request, open until the test ends it. */
export class Turn {
  constructor(
    readonly request: Request,
    private readonly response: ServerResponse,
  ) {}

  /** The latest tool result that the model was sent. */
  get result(): string {
    return this.request.messages.findLast(({ role }) => role === 'tool')?.content ?? ''
  }

  say(content: string): void {
    this.send({ content })
  }

  think(text: string): void {
    this.send({ reasoning_content: text })
  }

  finish(content = ''): void {
    this.end({ content }, 'stop')
  }

  call(...calls: ToolCall[]): void {
    const tool_calls = calls.map(([name, parameters], index) => ({
      index,
      id: `c${String(++callCount).padStart(8, '0')}`,
      type: 'function',
      function: { name, arguments: JSON.stringify(parameters) },
    }))
    this.end({ tool_calls }, 'tool_calls')
  }

  /** Ends the reply as a provider does at the token limit. */
  cutOff(): void {
    this.end({}, 'length')
  }

  busy(message: string, seconds: number): void {
    this.response.writeHead(429, { 'retry-after': seconds }).end(JSON.stringify({ error: { message } }))
  }

  refuse(message: string): void {
    this.response.writeHead(400, { 'content-type': 'application/json' }).end(JSON.stringify({ error: { message } }))
  }

  private send(delta: object, rest: object = {}, finish_reason?: string): void {
    if (!this.response.headersSent) this.response.writeHead(200, { 'content-type': 'text/event-stream' })
    this.response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }], ...rest })}\n\n`)
  }

  private end(delta: object, reason: string): void {
    this.send(delta, { usage: { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 } }, reason)
    this.response.end('data: [DONE]\n\n')
  }
}

/** A conversation is known by its first user message. */
export class Model {
  private readonly waiting = new Map<string, Turn[]>()
  private readonly server = createServer(async (request, response) => {
    // A server that is killed may leave its request half sent.
    const body = (await json(request).catch(() => undefined)) as Request | undefined
    if (!body) return
    const name = body.messages.find(({ role }) => role === 'user')?.content?.split('\n')[0] ?? ''
    this.waiting.set(name, [...(this.waiting.get(name) ?? []), new Turn(body, response)])
    this.server.emit('turn')
  }).setMaxListeners(0)

  async start(): Promise<string> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening')
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/v1`
  }

  stop(): void {
    this.server.close().closeAllConnections()
  }

  async next(name: string): Promise<Turn> {
    for (;;) {
      const turn = this.waiting.get(name)?.shift()
      if (turn) return turn
      await once(this.server, 'turn')
    }
  }
}
