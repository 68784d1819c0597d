// Which child a call's "View process" leads to.

import { expect, test } from 'vitest'
import { execution } from '../transcript/samples'
import { linkOf } from './links'

const executions = [
  execution(1, { parentToolCallId: 'reused' }),
  execution(2, { parentToolCallId: 'reused' }),
  execution(3, { parentToolCallId: 'open' }),
]

test.each<[string, string, object, Record<string, unknown> | undefined, [number | undefined, number | undefined]]>([
  ['a result names its task', 'x', {}, { task_id: 2, child_session_id: 102 }, [102, 2]],
  ['a running spawn is found by its call id', 'open', {}, undefined, [103, 3]],
  ['a running follow-up is found by its arguments', 'x', { child_session_id: '101' }, undefined, [101, undefined]],
  ['an imported call with a reused id keeps its own child', 'reused', {}, { child_session_id: 101 }, [101, 1]],
  [
    'a refused follow-up to a stranger leads nowhere',
    'x',
    { child_session_id: 9 },
    { success: false },
    [undefined, undefined],
  ],
])('%s', (_, id, asked, answer, expected) => {
  const result = answer && { text: JSON.stringify(answer), failed: answer.success === false }
  const link = linkOf({ id, name: '', arguments: JSON.stringify(asked), result }, executions)
  expect([link.childId, link.execution?.id]).toEqual(expected)
})
