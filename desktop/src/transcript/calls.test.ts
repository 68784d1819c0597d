import { expect, test } from 'vitest'
import { failureOf, stateOfResult } from './calls'

const STOPPED = 'Interrupted: the run was stopped before this call finished.'
const released = (error: string): string => JSON.stringify({ success: false, error })

test.each([
  [released('The user denied this call.'), 'DENIED'],
  [released(STOPPED), 'STOPPED'],
  [`${STOPPED}\nhalf an answer`, 'STOPPED'],
  [released('Tool outcome unknown: the executor disconnected during the call.'), 'CUT_OFF'],
  [released(`${STOPPED} Tool outcome unknown: the executor did not answer within 5 s.`), 'CUT_OFF'],
  [released('There is no file named "The user denied this call."'), 'FAILED'],
])('a result that release 0.1.0 stored has its state: %s', (text, state) => {
  expect(stateOfResult({ id: 'c', name: 'shell', arguments: '{}', result: { text, failed: true } })).toBe(state)
})

test('a denial that release 0.1.0 stored has its reason', () => {
  expect(failureOf({ text: released('The user denied this call. Not there'), failed: true }).reason).toBe('Not there')
})
