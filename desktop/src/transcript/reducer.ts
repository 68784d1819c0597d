// One session's transcript, as a pure function of the snapshots, events and pages that it has been given.

import type {
  Ask,
  CallActivity,
  EventData,
  ModelWait,
  Message,
  MessagePage,
  Phase,
  ServerEvent,
  Snapshot,
} from '../server/wire'

/** The reply that is being streamed, and is not stored yet. After a snapshot, `calls` repeats the stored open ones. */
export interface Partial {
  content: string
  thinking: string
  calls: readonly { id: string; name: string; arguments: string }[]
}

/** Stored messages that a snapshot named and that are still to be fetched. They belong at index `at`. */
export interface Gap {
  upTo: number
  at: number
  error?: string
}

/** What is known of a stored call until its result is stored. One that has no entry is queued. */
export interface OpenCall {
  activity?: CallActivity
  /** The end of what its command has printed. */
  output?: string
}

export interface Transcript {
  /** False until the first snapshot, before which events have nothing to continue. */
  synced: boolean
  phase: Phase
  run?: string
  pastRuns: readonly string[]
  messages: readonly Message[]
  gap?: Gap
  /** Where the next older page ends, if there is one. */
  olderBefore?: number
  inbox: readonly Message[]
  partial: Partial
  openCalls: ReadonlyMap<string, OpenCall>
  prompts: readonly Ask[]
  wait?: ModelWait
  compacting: boolean
}

export type Input =
  | ServerEvent
  | { type: 'gap_filled'; upTo: number; page: MessagePage }
  | { type: 'gap_failed'; upTo: number; error?: string }
  | { type: 'older_loaded'; before: number; page: MessagePage }

const NO_PARTIAL: Partial = { content: '', thinking: '', calls: [] }
const PAST_RUNS_KEPT = 32
const OUTPUT_KEPT = 2000

export const EMPTY: Transcript = {
  synced: false,
  phase: 'IDLE',
  pastRuns: [],
  messages: [],
  inbox: [],
  partial: NO_PARTIAL,
  openCalls: new Map(),
  prompts: [],
  compacting: false,
}

export const isRunning = (phase: Phase): boolean => phase === 'RUNNING' || phase === 'WAITING_APPROVAL'

export function reduce(state: Transcript, input: Input): Transcript {
  if (input.type === 'session_snapshot') return restart(state, input.data)
  if (!state.synced) return state

  // What is stored or settled is true whichever run reports it.
  switch (input.type) {
    case 'gap_filled':
      return state.gap?.upTo === input.upTo ? fillGap(state, state.gap, input.page) : state
    case 'gap_failed':
      return state.gap?.upTo === input.upTo ? { ...state, gap: { ...state.gap, error: input.error } } : state
    case 'older_loaded':
      return state.olderBefore === input.before ? prepend(state, input.page) : state
    case 'message_saved':
      return append(state, input.data.message, isCurrent(state, input))
    case 'user_message_saved':
      return input.data.queued ? enqueue(state, input.data.queued) : state
    case 'approval_resolved':
    case 'ask_user_questions_cancelled':
      return { ...state, prompts: withoutPrompt(state, input.data.requestId) }
    case 'session_status':
      return changePhase(state, input.data, runOf(input))
    default:
      return isCurrent(state, input) ? follow(state, input) : state
  }
}

/** Applies an event of the current run. */
function follow(state: Transcript, event: ServerEvent): Transcript {
  const { partial } = state
  const streamed = (change: Partial): Transcript => ({ ...state, partial: change })
  const updated = (id: string, change: OpenCall): Transcript => ({
    ...state,
    openCalls: new Map(state.openCalls).set(id, { ...state.openCalls.get(id), ...change }),
  })
  const asked = (ask: Ask): Transcript => ({ ...state, prompts: [...withoutPrompt(state, ask.requestId), ask] })

  switch (event.type) {
    case 'content_delta':
      return streamed({ ...partial, content: partial.content + event.data.delta })
    case 'thinking_delta':
      return streamed({ ...partial, thinking: partial.thinking + event.data.delta })
    case 'tool_call_start': {
      const { tool_call_id: id, tool_name: name, arguments: text } = event.data
      const others = partial.calls.filter((call) => call.id !== id)
      return streamed({ ...partial, calls: [...others, { id, name, arguments: text }] })
    }
    case 'tool_call_args_delta': {
      const { tool_call_id: id, arguments: text } = event.data
      const calls = partial.calls.map((call) => (call.id === id ? { ...call, arguments: text } : call))
      return streamed({ ...partial, calls })
    }
    case 'tool_call_activity':
      return updated(event.data.tool_call_id, { activity: event.data.activity ?? undefined })
    case 'tool_output_delta': {
      const { tool_call_id: id, delta } = event.data
      return updated(id, { output: ((state.openCalls.get(id)?.output ?? '') + delta).slice(-OUTPUT_KEPT) })
    }
    case 'llm_wait':
      return { ...state, wait: event.data.wait ?? undefined }
    case 'llm_stream_reset':
      return streamed(NO_PARTIAL)
    case 'compaction_start':
    case 'compaction_end':
      return { ...state, compacting: event.type === 'compaction_start' }
    case 'approval_request':
      return asked({ ...event.data, kind: 'approval' })
    case 'ask_user_questions':
      return asked({ ...event.data, kind: 'questions' })
    default:
      return state
  }
}

const runOf = (event: ServerEvent): string | undefined => (event.data as { executionId?: string }).executionId

const isCurrent = (state: Transcript, event: ServerEvent): boolean => (runOf(event) ?? state.run) === state.run

const withoutPrompt = (state: Transcript, requestId: string): Ask[] =>
  state.prompts.filter((prompt) => prompt.requestId !== requestId)

/** Starts over from a snapshot. Messages in hand stay on screen, since history only grows at its end. */
function restart(state: Transcript, snapshot: Snapshot): Transcript {
  const held = state.messages.slice(0, state.gap?.at)
  const upTo = snapshot.lastMessageId
  const end = held.findLastIndex((message) => message.id === upTo) + 1
  const complete = upTo === 0 || end > 0
  return {
    ...EMPTY,
    synced: true,
    phase: snapshot.phase,
    run: snapshot.executionId ?? undefined,
    messages: complete ? held.slice(0, end) : held,
    gap: complete ? undefined : { upTo, at: held.length },
    olderBefore: upTo === 0 ? undefined : state.olderBefore,
    inbox: snapshot.inbox,
    partial: { ...NO_PARTIAL, ...snapshot.partial },
  }
}

const cursorOf = (page: MessagePage): number | undefined =>
  page.hasMore ? (page.nextBeforeMessageId ?? undefined) : undefined

/** Messages older than the page are kept only if the page reaches back to them, so that no hole is left. */
function fillGap(state: Transcript, gap: Gap, page: MessagePage): Transcript {
  const overlap = state.messages.slice(0, gap.at).findIndex((message) => message.id === page.messages[0]?.id)
  return {
    ...state,
    messages: [...state.messages.slice(0, Math.max(overlap, 0)), ...page.messages, ...state.messages.slice(gap.at)],
    olderBefore: overlap > 0 ? state.olderBefore : cursorOf(page),
    gap: undefined,
  }
}

function prepend(state: Transcript, page: MessagePage): Transcript {
  return {
    ...state,
    messages: [...page.messages, ...state.messages],
    olderBefore: cursorOf(page),
    gap: state.gap && { ...state.gap, at: state.gap.at + page.messages.length },
  }
}

function append(state: Transcript, message: Message, current: boolean): Transcript {
  if (state.messages.some(({ id }) => id === message.id)) return state
  const openCalls = new Map(state.openCalls)
  if (message.toolCallId) openCalls.delete(message.toolCallId)
  const unanswered = { ...state.partial, calls: state.partial.calls.filter(({ id }) => id !== message.toolCallId) }
  return {
    ...state,
    partial: current && message.role === 'ASSISTANT' ? NO_PARTIAL : unanswered,
    messages: [...state.messages, message],
    inbox: state.inbox.filter(({ id }) => id !== message.id),
    openCalls,
  }
}

/** A repeated message is acknowledged again, perhaps after it has left the inbox. */
function enqueue(state: Transcript, message: Message): Transcript {
  const known = [...state.inbox, ...state.messages].some(({ id }) => id === message.id)
  return known ? state : { ...state, inbox: [...state.inbox, message] }
}

function changePhase(state: Transcript, status: EventData<'session_status'>, run = state.run): Transcript {
  const { phase } = status
  if (run && state.pastRuns.includes(run)) return state
  if (run === state.run && isRunning(phase)) return { ...state, phase }
  if (run !== state.run && state.run && !isRunning(phase)) return state

  // A run has begun or ended, and nothing that was only streamed outlives it.
  return {
    ...state,
    phase,
    run: isRunning(phase) ? run : undefined,
    pastRuns: state.run ? [...state.pastRuns, state.run].slice(-PAST_RUNS_KEPT) : state.pastRuns,
    partial: NO_PARTIAL,
    openCalls: EMPTY.openCalls,
    prompts: [],
    wait: undefined,
    compacting: false,
  }
}
