// Whenever a watcher reloads or reconnects, they see what one who watched throughout sees.

import fc from 'fast-check'
import { expect, test } from 'vitest'
import type { CallActivity, EventData, ModelWait, Message, Phase, ServerEvent } from '../server/wire'
import { outputOf, stateOfOpenCall, stateOfResult, streamingCalls } from './calls'
import { EMPTY, reduce, type Input, type Transcript } from './reducer'
import { rowsOf } from './rows'
import { message } from './samples'

interface OpenCall {
  id: string
  activity?: CallActivity
  output?: string
  asks?: boolean
}

/** The server's side of the protocol for one session. It keeps its own state, and shares no code with the reducer. */
class Session {
  readonly stored: Message[] = []
  private inbox: Message[] = []
  private phase: Phase = 'IDLE'
  private run?: string
  private reply?: { content: string; thinking: string; calls: string[] }
  private open: OpenCall[] = []
  private wait?: ModelWait
  private compacting = false
  private ids = 0
  private sent: Input[] = []

  /** Makes a move if it is possible now, and returns its events. */
  play(move: Move): Input[] {
    this.sent = []
    MOVES[move](this)
    return this.sent
  }

  subscribe(): Input[] {
    this.sent = []
    const { phase, reply, inbox } = this
    const partial = reply && { content: reply.content, thinking: reply.thinking }
    this.emit('session_snapshot', { phase, lastMessageId: this.stored.at(-1)?.id ?? 0, partial, inbox })
    if (this.compacting) this.emit('compaction_start', {})
    if (this.wait) this.emit('llm_wait', { wait: this.wait })
    for (const id of reply?.calls ?? this.open.map(({ id }) => id)) this.startCall(id)
    for (const { id, activity, output, asks } of this.open) {
      if (activity) this.emit('tool_call_activity', { tool_call_id: id, activity })
      if (output) this.emit('tool_output_delta', { tool_call_id: id, delta: output })
      if (asks) this.emit('ask_user_questions', { requestId: id, toolCallId: id, questions: [] })
    }
    return this.sent
  }

  send(): void {
    const sent = message(++this.ids, 'USER')
    this.inbox = [...this.inbox, sent]
    this.emit('user_message_saved', { messageId: sent.id, queued: sent })
    if (this.run) return
    this.run = `run ${sent.id}`
    this.emit('session_status', { phase: (this.phase = 'RUNNING') })
    this.askModel()
  }

  stream(part: 'content' | 'thinking' | 'calls'): void {
    if (!this.reply) return
    this.setWait(undefined)
    const delta = `${part} ${++this.ids}`
    if (part === 'calls') {
      this.reply.calls.push(delta)
      this.startCall(delta)
    } else {
      this.reply[part] += delta
      this.emit(`${part}_delta`, { delta })
    }
  }

  retry(): void {
    if (!this.reply) return
    this.reply = { content: '', thinking: '', calls: [] }
    this.emit('llm_stream_reset', { reason: 'busy', attempt: 1, delaySeconds: 1 })
    this.setWait({ reason: 'provider_busy', detail: 'busy', since: String(++this.ids) })
  }

  endReply(): void {
    if (this.compacting) {
      this.store('SYSTEM', { metadata: { compaction: {} } })
      this.emit('compaction_end', { success: !(this.compacting = false) })
      return this.askModel()
    }
    if (!this.reply) return
    const { content, thinking, calls } = this.reply
    const toolCalls = calls.map((id) => ({
      id,
      type: 'function',
      function: { name: 'shell', arguments: '{}' },
      summary: '',
    }))
    this.setWait(undefined)
    this.reply = undefined
    this.store('ASSISTANT', { content, thinkingContent: thinking, toolCalls })
    this.open = calls.map((id) => ({ id }))
    if (calls.length === 0) this.end('COMPLETED')
  }

  work(kind: CallActivity['kind']): void {
    const call = this.open.find(({ activity, asks }) => activity?.kind !== 'running' && !asks)
    if (!call) return
    call.activity = { kind, since: String(++this.ids) }
    this.emit('tool_call_activity', { tool_call_id: call.id, activity: call.activity })
  }

  print(): void {
    const call = this.open.find(({ activity }) => activity?.kind === 'running')
    if (!call) return
    const delta = `line ${++this.ids}\n`
    call.output = (call.output ?? '') + delta
    this.emit('tool_output_delta', { tool_call_id: call.id, delta })
  }

  ask(): void {
    const call = this.open.find(({ activity, asks }) => !activity && !asks)
    if (!call) return
    call.asks = true
    this.emit('ask_user_questions', { requestId: call.id, toolCallId: call.id, questions: [] })
  }

  finishCall(result: object, compacts = false): void {
    if (!this.storeResult(result) || this.open.length > 0) return
    if (compacts) this.emit('compaction_start', {})
    else this.askModel()
    this.compacting = compacts
  }

  /** A stop sends no end of a compaction or of a wait, as a crash would not. */
  end(phase: Phase): void {
    if (!this.run) return
    if (this.reply?.content) this.store('ASSISTANT', { content: this.reply.content, metadata: { interrupted: true } })
    while (this.storeResult({ code: 'interrupted' }));
    this.emit('session_status', { phase: (this.phase = phase) })
    ;[this.run, this.reply, this.wait, this.compacting] = [undefined, undefined, undefined, false]
  }

  private storeResult(result: object): boolean {
    const call = this.open.shift()
    if (!call) return false
    if (call.asks) this.emit('ask_user_questions_cancelled', { requestId: call.id })
    const metadata = { status: 'code' in result ? 'error' : 'success' }
    this.store('TOOL', { toolCallId: call.id, content: JSON.stringify(result), metadata })
    return true
  }

  private askModel(): void {
    for (const waiting of this.inbox) this.store('USER', waiting)
    this.inbox = []
    this.reply = { content: '', thinking: '', calls: [] }
  }

  private setWait(wait?: ModelWait): void {
    if (wait !== this.wait) this.emit('llm_wait', { wait: (this.wait = wait) })
  }

  private startCall(id: string): void {
    this.emit('tool_call_start', { tool_call_id: id, tool_name: 'shell', arguments: '{}' })
  }

  private store(role: Message['role'], fields: Partial<Message>): void {
    const saved = message(++this.ids, role, fields)
    this.stored.push(saved)
    this.emit('message_saved', { message: saved })
  }

  private emit<Type extends ServerEvent['type']>(type: Type, data: EventData<Type>): void {
    this.sent.push({ type, data: { ...data, executionId: this.run } } as Input)
  }
}

const MOVES = {
  send: (session: Session) => session.send(),
  say: (session: Session) => session.stream('content'),
  think: (session: Session) => session.stream('thinking'),
  call: (session: Session) => session.stream('calls'),
  retry: (session: Session) => session.retry(),
  endReply: (session: Session) => session.endReply(),
  start: (session: Session) => session.work('running'),
  awaitExecutor: (session: Session) => session.work('waiting_for_executor'),
  print: (session: Session) => session.print(),
  ask: (session: Session) => session.ask(),
  succeed: (session: Session) => session.finishCall({ exit_code: 0 }),
  exitAndCompact: (session: Session) => session.finishCall({ exit_code: 1 }, true),
  deny: (session: Session) => session.finishCall({ code: 'denied' }),
  stop: (session: Session) => session.end('CANCELLED'),
}
type Move = keyof typeof MOVES

/** All that the components draw from. */
function screenOf(transcript: Transcript): object {
  const { phase, messages, partial, inbox, prompts, wait, compacting, openCalls } = transcript
  const rows = rowsOf(messages, true).map((row) => {
    if (row.kind !== 'call') return row
    const state = stateOfResult(row.call) ?? stateOfOpenCall(row.call, transcript)
    return [row.key, state, outputOf(row.call, transcript), openCalls.get(row.call.id)?.activity]
  })
  const asked = prompts.map(({ requestId }) => requestId).sort()
  return [phase, rows, partial.content, partial.thinking, streamingCalls(transcript), inbox, asked, wait, compacting]
}

// Calls are made likelier than the rest, since most of the states are theirs.
const moves = fc.array(fc.constantFrom(...(Object.keys(MOVES) as Move[]), 'call', 'call', 'endReply', 'start'), {
  maxLength: 40,
  size: 'max',
})

test('any prefix of events and then a reload or a reconnect gives the screen of one who watched throughout', () => {
  const property = fc.property(moves, moves, fc.nat(6), fc.option(fc.nat(20)), (before, after, pageDelay, missed) => {
    const session = new Session()
    let steady = session.subscribe().reduce(reduce, EMPTY)
    // One who reconnects keeps what they had when they were cut off. One who reloads has nothing.
    let late = EMPTY
    for (const [index, move] of ['send' as const, ...before].entries()) {
      steady = session.play(move).reduce(reduce, steady)
      if (missed !== null && index <= before.length - missed) late = steady
    }

    late = session.subscribe().reduce(reduce, late)
    const page = { messages: [...session.stored], hasMore: false }
    const filled: Input = { type: 'gap_filled', upTo: page.messages.at(-1)?.id ?? 0, page }
    for (const [index, move] of [...after, 'stop' as const].entries()) {
      if (index === Math.min(pageDelay, after.length)) late = reduce(late, filled)
      if (!late.gap) expect(screenOf(late)).toEqual(screenOf(steady))
      const events = session.play(move)
      ;[steady, late] = [events.reduce(reduce, steady), events.reduce(reduce, late)]
    }
    expect(screenOf(late)).toEqual(screenOf(steady))
  })
  fc.assert(property, { seed: 1, numRuns: 500 })
}, 60_000)
