// The reducer, as tables of inputs and the transcript that they must give.

import { expect, test } from 'vitest'
import type { EventData, Message, Phase, ServerEvent, Snapshot } from '../server/wire'
import { EMPTY, reduce, type Input } from './reducer'
import { message } from './samples'

const event = <Type extends ServerEvent['type']>(type: Type, data: EventData<Type>, executionId = 'a'): Input =>
  ({ type, data: { ...data, executionId } }) as Input

const snapshot = (fields: Partial<Snapshot> = {}): Input => ({
  type: 'session_snapshot',
  data: { phase: 'RUNNING', executionId: 'a', lastMessageId: 0, inbox: [], ...fields },
})
const status = (phase: Phase, run?: string): Input => event('session_status', { phase }, run)
const says = (delta: string, run?: string): Input => event('content_delta', { delta }, run)
const saved = (id: number, role: Message['role'] = 'USER'): Input =>
  event('message_saved', { message: message(id, role) })
const queued = (id: number): Input => event('user_message_saved', { messageId: id, queued: message(id, 'USER') })
const calls = (id: string): Input => event('tool_call_start', { tool_call_id: id, tool_name: 'shell', arguments: '' })
const asks = (requestId: string): Input => event('ask_user_questions', { requestId, toolCallId: 'c', questions: [] })
const reset = event('llm_stream_reset', { reason: 'dropped', attempt: 1, delaySeconds: 0 })

const page = (ids: number[], hasMore = false): Extract<Input, { type: 'gap_filled' }>['page'] => ({
  messages: ids.map((id) => message(id, 'USER')),
  hasMore,
  nextBeforeMessageId: ids[0],
})
const filled = (ids: number[], hasMore = false): Input => ({
  type: 'gap_filled',
  upTo: ids.at(-1) ?? 0,
  page: page(ids, hasMore),
})
const older = (before: number, ids: number[]): Input => ({ type: 'older_loaded', before, page: page(ids) })

function outcome(inputs: Input[]): Record<string, unknown> {
  const state = inputs.reduce(reduce, EMPTY)
  return {
    ...state,
    ids: state.messages.map(({ id }) => id),
    inbox: state.inbox.map(({ id }) => id),
    text: state.partial.content,
    calls: state.partial.calls.map((call) => call.id + call.arguments),
    prompts: state.prompts.map(({ requestId }) => requestId),
    gap: state.gap?.upTo,
    olderBefore: state.olderBefore,
  }
}

test.each<[string, Input[], Record<string, unknown>]>([
  ['events before the first snapshot are dropped', [says('x'), saved(1), snapshot()], { text: '', ids: [] }],
  [
    'deltas continue the snapshot’s partial text',
    [snapshot({ partial: { content: 'Half a', thinking: '' } }), says(' line')],
    { text: 'Half a line' },
  ],
  [
    'a second snapshot replaces streamed text, calls and prompts',
    [snapshot(), says('old'), calls('c'), asks('q'), snapshot({ partial: { content: 'new', thinking: '' } })],
    { text: 'new', calls: [], prompts: [] },
  ],
  [
    'a stored reply replaces what was streamed',
    [snapshot(), says('x'), calls('c'), saved(1, 'ASSISTANT')],
    { text: '', calls: [], ids: [1] },
  ],
  ['a stored user message leaves streamed text alone', [snapshot(), says('x'), saved(1)], { text: 'x' }],
  ['a message that arrives twice shows once', [snapshot(), saved(1), saved(1)], { ids: [1] }],
  ['messages keep their order of arrival, not of id', [snapshot(), saved(9), saved(4)], { ids: [9, 4] }],
  [
    'a reset discards streamed text and calls',
    [snapshot(), says('x'), calls('c'), reset, says('y')],
    { text: 'y', calls: [] },
  ],
  [
    'arguments are replaced, not joined',
    [
      snapshot(),
      calls('c'),
      ...['{"a', '{"a":1}'].map((text) => event('tool_call_args_delta', { tool_call_id: 'c', arguments: text })),
    ],
    { calls: ['c{"a":1}'] },
  ],
  [
    'a run’s end takes what was only streamed, and its prompts',
    [snapshot(), says('x'), calls('c'), asks('q'), status('CANCELLED')],
    { phase: 'CANCELLED', text: '', calls: [], prompts: [] },
  ],
  [
    'waiting for approval does not end the run',
    [snapshot(), asks('q'), status('WAITING_APPROVAL'), status('RUNNING'), says('x')],
    { prompts: ['q'], text: 'x' },
  ],
  [
    'a corrected run’s late text is dropped',
    [snapshot(), status('CANCELLED'), status('RUNNING', 'b'), says('new', 'b'), says('stale')],
    { text: 'new' },
  ],
  [
    'a past run can neither end nor replace the current one',
    [snapshot(), status('RUNNING', 'b'), status('FAILED'), status('RUNNING'), says('x', 'b')],
    { phase: 'RUNNING', text: 'x' },
  ],
  ['an unknown run cannot end the current one', [snapshot(), status('FAILED', 'z')], { phase: 'RUNNING' }],
  ['nothing streams after a run’s end', [snapshot(), status('COMPLETED'), says('late')], { text: '' }],
  [
    'a replayed prompt shows once, and goes when it is answered',
    [snapshot(), asks('q'), asks('q'), asks('r'), event('ask_user_questions_cancelled', { requestId: 'r' })],
    { prompts: ['q'] },
  ],
  ['a queued message waits in the inbox', [snapshot(), queued(5), queued(5)], { inbox: [5], ids: [] }],
  [
    'a queued message takes its place once',
    [snapshot(), queued(5), saved(6), saved(5), queued(5)],
    { inbox: [], ids: [6, 5] },
  ],
  [
    'history goes before what arrived while it loaded',
    [snapshot({ lastMessageId: 2 }), saved(3), filled([1, 2])],
    { ids: [1, 2, 3], gap: undefined },
  ],
  [
    'a page for an earlier snapshot is dropped',
    [snapshot({ lastMessageId: 2 }), snapshot({ lastMessageId: 3 }), filled([1, 2])],
    { ids: [], gap: 3 },
  ],
  [
    'a message beyond an open gap does not pass for whole history',
    [snapshot({ lastMessageId: 2 }), saved(3), snapshot({ lastMessageId: 3 })],
    { ids: [], gap: 3 },
  ],
  [
    'a reconnect that missed nothing fetches nothing',
    [snapshot(), saved(1), snapshot({ lastMessageId: 1 })],
    { ids: [1], gap: undefined },
  ],
  [
    'a reconnect keeps older pages that the new one reaches',
    [snapshot(), saved(1), saved(2), snapshot({ lastMessageId: 3 }), filled([2, 3], true)],
    { ids: [1, 2, 3], olderBefore: undefined },
  ],
  [
    'a reconnect after a long absence leaves no hole',
    [snapshot(), saved(1), snapshot({ lastMessageId: 9 }), filled([8, 9], true)],
    { ids: [8, 9], olderBefore: 8 },
  ],
  [
    'an older page is put in front once',
    [snapshot({ lastMessageId: 4 }), filled([3, 4], true), older(3, [1, 2]), older(3, [1, 2])],
    { ids: [1, 2, 3, 4], olderBefore: undefined },
  ],
])('%s', (_, inputs, expected) => {
  expect(outcome(inputs)).toMatchObject(expected)
})

test('a watcher who joins at any point ends with the transcript of one who watched throughout', () => {
  const run = [
    saved(1),
    says('One '),
    says('two'),
    saved(2, 'ASSISTANT'),
    queued(3),
    says('lost'),
    reset,
    saved(3),
    says('Three '),
    says('four'),
  ]
  const { ids, text, inbox } = outcome([snapshot(), ...run])

  for (let joined = 0; joined <= run.length; joined++) {
    const server = [snapshot(), ...run.slice(0, joined)].reduce(reduce, EMPTY)
    const stored = server.messages.map(({ id }) => id)
    const late = snapshot({ lastMessageId: stored.at(-1) ?? 0, partial: server.partial, inbox: [...server.inbox] })
    expect(outcome([late, ...run.slice(joined), filled(stored)])).toMatchObject({ ids, text, inbox })
  }
})
