// Which actions a task offers, and whom a message addresses.

import { expect, test, vi } from 'vitest'
import type { Execution } from '../server/wire'
import { execution } from '../transcript/samples'
import { actionsOn } from './actions'
import { mentionIn } from './mentions'

// They need a browser.
vi.mock('../locales', () => ({}))

const ended = (fields: Partial<Execution>): Execution => execution(1, fields, 0, 1)
const successor = execution(2, { childSessionId: 101 })

test.each<[string, Execution, Execution[], string[]]>([
  ['a running task can be steered and stopped', execution(1), [], ['hint', 'correct', 'rewind', 'stop', 'stopRewind']],
  ['a finished one can be undone', ended({}), [], ['followUp', 'undo']],
  ['an undone one can be redone', ended({ undone: true }), [], ['followUp', 'redo']],
  ['a corrected one is undone with its successor', ended({ endReason: 'CORRECTED' }), [successor], []],
  [
    'a branch can be applied or discarded',
    ended({ branchState: 'open' }),
    [],
    ['followUp', 'apply', 'discard', 'undo'],
  ],
  ['a discarded one leaves nothing to act on', ended({ branchState: 'discarded' }), [], []],
])('%s', (_, task, later, expected) => {
  expect(actionsOn(task, [task, ...later])).toEqual(expected)
})

test.each<[string, number[], number | undefined]>([
  ['@', [102, 101], undefined],
  ['＠CODER', [102], undefined],
  ['@101 look\nagain', [], 101],
  ['@types/node is missing', [], undefined],
  ['mail me@101 now', [], undefined],
])('%j offers %j and addresses %j', (text, offered, addressed) => {
  const { candidates, addressee } = mentionIn(text, [ended({}), execution(2, { agentType: 'coder' })])
  expect([candidates.map(({ childSessionId }) => childSessionId), addressee?.childSessionId]).toEqual([
    offered,
    addressed,
  ])
})
