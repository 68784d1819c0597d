// Finds children's outcomes in the notices and tool results that deliver them.

import type { Message } from '../server/wire'
import { asCount, asText, fieldsOf, isFields, objectsOf, parseJson, textsOf, type Fields } from '../transcript/json'
import type { Call } from '../transcript/rows'
import type { State } from './state'

export interface Report {
  taskId?: number
  childId?: number
  agentType?: string
  state: State
  result: string
  error?: string
  truncated: boolean
  rounds?: number
  toolCalls?: number
  tokens?: number
  /** The server lists only so many, and counts the rest. */
  paths: string[]
  files: number
  branchError?: string
}

const ENDINGS: readonly State[] = ['COMPLETED', 'FAILED', 'CANCELLED']

/** Progress has the same keys as an outcome, and is told apart by its status. */
function reportOf(outcome: Fields): Report[] {
  const state = ENDINGS.find((ending) => ending === outcome.status)
  if (!state) return []
  const paths = textsOf(outcome.files_changed)
  const report = {
    taskId: asCount(outcome.task_id),
    childId: asCount(outcome.child_session_id),
    agentType: asText(outcome.agent_type),
    state,
    result: asText(outcome.result) ?? '',
    // That of a cancelled task only says so.
    error: state === 'FAILED' ? asText(outcome.error) : undefined,
    truncated: outcome.truncated === true,
    rounds: asCount(outcome.rounds),
    toolCalls: asCount(outcome.tool_calls),
    tokens: isFields(outcome.usage) ? asCount(outcome.usage.total_tokens) : undefined,
    paths,
    files: paths.length + (asCount(outcome.files_changed_left_out) ?? 0),
    branchError: asText(outcome.branch_error),
  }
  return [report]
}

/** A notice ends in a line of JSON. An imported one is plain text, about the child that its metadata names. */
export function reportsOfNotice({ content, metadata }: Message): Report[] {
  const reports = objectsOf(parseJson(content.trimEnd().split('\n').at(-1) ?? '')).flatMap(reportOf)
  if (reports.length > 0) return reports
  return objectsOf(metadata.subagentOutcomes).flatMap(({ childSessionId, status }) =>
    reportOf({ child_session_id: childSessionId, status, result: content }),
  )
}

export function reportsOfCall({ name, result }: Call): Report[] {
  if (name === 'wait_subagents') return objectsOf(fieldsOf(result?.text).results).flatMap(reportOf)
  return name === 'check_subagent' || name === 'cancel_subagent' ? reportOf(fieldsOf(result?.text)) : []
}
