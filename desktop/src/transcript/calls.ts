// Where a tool call stands, from its result if it has one, and else from what its run reports.

import stripAnsi from 'strip-ansi'
import type { State } from '../subagents/state'
import { asCount, asText, fieldsOf, type Fields } from './json'
import { isRunning, type Transcript } from './reducer'
import type { Call, CallResult } from './rows'

const OUTPUT_LINES = 6

/** The tools whose results have an `exit_code`. In any other's, the same words could be a file's content. */
const COMMAND_TOOLS = ['shell', 'check_process']

/** By the `code` of a result that is an error. */
const ENDINGS = new Map<unknown, State>([
  ['denied', 'DENIED'],
  ['interrupted', 'STOPPED'],
  ['cancelled', 'STOPPED'],
  ['outcome_unknown', 'CUT_OFF'],
])

/** Release 0.1.0 stored no codes, and began each such result with fixed words. */
const RELEASED_OPENINGS = [
  ['The user denied this call.', 'denied'],
  ['Interrupted: the run was stopped before this call finished. Tool outcome unknown: ', 'outcome_unknown'],
  ['Interrupted: the run was stopped before this call finished.', 'interrupted'],
  ['Tool outcome unknown: ', 'outcome_unknown'],
  ['No executor connected within ', 'no_executor'],
  ['The executor that this session is bound to did not connect within ', 'no_executor'],
] as const

/** The fields of a result that is an error. */
export function failureOf({ text }: CallResult): Fields {
  const fields = fieldsOf(text)
  const error = asText(fields.error) ?? text
  const [opening, code] = RELEASED_OPENINGS.find(([words]) => error.startsWith(words)) ?? []
  return opening && !fields.code ? { ...fields, code, reason: error.slice(opening.length).trim() } : fields
}

export const exitCodeOf = (name: string, result: CallResult): number | undefined =>
  COMMAND_TOOLS.includes(name) ? asCount(fieldsOf(result.text).exit_code) : undefined

export function stateOfResult({ name, result }: Call): State | undefined {
  if (!result) return undefined
  if (!result.failed) return exitCodeOf(name, result) ? 'FAILED' : 'COMPLETED'
  const { code, interrupted } = failureOf(result)
  return interrupted === true ? 'STOPPED' : (ENDINGS.get(code) ?? 'FAILED')
}

export function stateOfOpenCall(call: Call, transcript: Transcript): State {
  if (call.streaming) return 'WRITING'
  if (!isRunning(transcript.phase)) return 'CUT_OFF'
  if (transcript.prompts.some(({ toolCallId }) => toolCallId === call.id)) return 'ASKING'
  const kind = transcript.openCalls.get(call.id)?.activity?.kind
  if (!kind) return 'QUEUED'
  return kind === 'running' ? 'RUNNING' : 'WAITING'
}

/** The last lines that a running command has printed, each as a terminal would have left it. */
export function outputOf(call: Call, { openCalls }: Transcript): string {
  const output = openCalls.get(call.id)?.output ?? ''
  const lines = stripAnsi(output).trimEnd().split('\n').slice(-OUTPUT_LINES)
  return lines.map((line) => line.trimEnd().split('\r').at(-1)).join('\n')
}

/** The calls of the reply that is being written. A snapshot is followed by the start of stored open calls too. */
export function streamingCalls({ partial, messages }: Transcript): Call[] {
  if (partial.calls.length === 0) return []
  // The server gives no two calls of a session the same id.
  const stored = messages.findLast(({ role }) => role === 'ASSISTANT')?.toolCalls ?? []
  return partial.calls
    .filter(({ id }) => !stored.some((call) => call.id === id))
    .map((call) => ({ ...call, streaming: true }))
}
