// Where the timeline puts its bars.

import { expect, test } from 'vitest'
import type { Execution } from '../server/wire'
import { execution } from '../transcript/samples'
import { layOut } from './timeline'

const child = { childSessionId: 7 }
const NOW = 100

test.each<[string, Execution[], string[][]]>([
  ['children get a lane each, on one axis', [execution(1, {}, 0, 10), execution(2, {}, 5, 20)], [['0+50'], ['25+75']]],
  ['a child’s executions share its lane', [execution(1, child, 0, 4), execution(2, child, 4, 10)], [['0+40', '40+60']]],
  ['a running execution reaches to now', [execution(1, {}, 0, 50), execution(2, {}, 0)], [['0+50'], ['0+100']]],
  ['a long pause is drawn short', [execution(1, child, 0, 10), execution(2, child, 9000, 9010)], [['0+47', '53+47']]],
  ['a clock that is behind gives no negative width', [execution(1, {}, NOW + 5)], [['0+0']]],
])('%s', (_, executions, expected) => {
  const { lanes } = layOut(executions, NOW * 1000)
  const percent = (share: number): number => Math.round(share * 100)
  expect(lanes.map(({ bars }) => bars.map(({ left, width }) => `${percent(left)}+${percent(width)}`))).toEqual(expected)
})
