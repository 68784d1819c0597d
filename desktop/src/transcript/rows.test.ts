// How stored messages become rows.

import { expect, test } from 'vitest'
import type { Message } from '../server/wire'
import { rowsOf } from './rows'
import { message } from './samples'

const calls = (id: number, ...callIds: string[]): Message =>
  message(id, 'ASSISTANT', {
    content: '',
    toolCalls: callIds.map((call) => ({
      id: call,
      type: 'function',
      function: { name: 'shell', arguments: '{}' },
      summary: '',
    })),
  })
const result = (id: number, toolCallId: string): Message => message(id, 'TOOL', { toolCallId })
const notice = (id: number, key: string): Message => message(id, 'SYSTEM', { metadata: { [key]: true } })

test.each<[string, Message[], string[]]>([
  ['each result joins its call', [calls(1, 'a', 'b'), result(2, 'a'), result(3, 'b')], ['a: text 2', 'b: text 3']],
  [
    'a reused id pairs with the nearest earlier call',
    [calls(1, 'a'), result(2, 'a'), calls(3, 'a'), result(4, 'a')],
    ['a: text 2', 'a: text 4'],
  ],
  ['a result whose call is on an older page still shows', [result(2, 'a')], ['a: text 2']],
  [
    'the message after a correction’s notice is the correction',
    [message(1, 'USER'), notice(2, 'subagentCorrectionInterrupted'), message(3, 'USER'), message(4, 'USER')],
    ['first', 'corrected', 'correction', 'later'],
  ],
  [
    'notices are told apart by their metadata',
    [notice(1, 'subagentOutcomes'), notice(2, 'runError'), notice(3, 'compaction'), notice(4, 'other')],
    ['reports', 'failure', 'summary', 'notice'],
  ],
])('%s', (_, messages, expected) => {
  const shown = rowsOf(messages, true).map((row) => {
    if (row.kind === 'call') return `${row.call.id}: ${row.call.result?.text}`
    return row.kind === 'user' ? row.turn : row.kind
  })
  expect(shown).toEqual(expected)
})
