// Words a call and its result from their values, in the reader's language.

import { t, type Key } from '../locales'
import { exitCodeOf, failureOf } from './calls'
import { firstLine } from './excerpts'
import { asCount, asText, fieldsOf, objectsOf, type Fields } from './json'
import type { Call } from './rows'

/** A tool's words, and the argument that goes in them. */
const SUMMARIES = new Map<string, [Key, string]>([
  ['read_file', ['call.read', 'path']],
  ['write_file', ['call.write', 'path']],
  ['edit_file', ['call.edit', 'path']],
  ['glob_search', ['call.glob', 'pattern']],
  ['grep_search', ['call.grep', 'pattern']],
  ['shell', ['call.shell', 'command']],
  ['check_process', ['call.checkProcess', 'process_id']],
  ['stop_process', ['call.stopProcess', 'process_id']],
  ['check_subagent', ['call.check', 'task_id']],
  ['cancel_subagent', ['call.cancel', 'task_id']],
  ['apply_changes', ['call.apply', 'task_id']],
])

/** Models also use other products' names for an argument, so the first value stands in for one that is missing. */
function subjectOf(fields: Fields, name = ''): string {
  const values = [fields[name], ...Object.values(fields)]
  return firstLine(String(values.find((value) => ['string', 'number'].includes(typeof value)) ?? ''))
}

export function summaryOf({ name, arguments: text }: Pick<Call, 'name' | 'arguments'>): string {
  const fields = fieldsOf(text)
  if (name === 'wait_subagents') return t('call.wait')
  if (name === 'check_subagent' && fields.task_id == null) return t('call.checkAll')
  if (name === 'ask_user_questions') return subjectOf(objectsOf(fields.questions)[0] ?? {}, 'question')
  const [words, argument] = SUMMARIES.get(name) ?? []
  const subject = subjectOf(fields, argument)
  return words && subject ? t(words, { subject }) : subject
}

/** What a result says beyond the call's state, if anything. */
export function outcomeOf({ name, result }: Call): string {
  if (!result || (!result.failed && name === 'read_file')) return ''
  const fields = fieldsOf(result.text)
  if (result.failed && fields.timed_out === true) return t('call.timedOut')
  if (result.failed) return failureOf(result).code === 'no_executor' ? t('call.noExecutor') : ''
  const code = exitCodeOf(name, result)
  if (code) return t('call.exitCode', { code })
  if (name === 'shell' && fields.process_id != null) return t('call.background')
  if (name === 'check_process' && fields.running === true) return t('call.stillRunning')
  if (name !== 'wait_subagents') return ''
  return t('call.waited', {
    done: objectsOf(fields.results).length,
    left: objectsOf(fields.background_subagents).length,
  })
}

/** Old calls returned only once their child had finished, so their summaries tell how it did. */
export function summaryOfDelegation(call: Call): string {
  const [asked, answer] = [fieldsOf(call.arguments), fieldsOf(call.result?.text)]
  const id = asCount(answer.child_session_id) ?? asCount(asked.child_session_id)
  const child = id ? t('delegate.child', { id }) : (asText(asked.agent_type) ?? t('subagents.one'))
  const action = t(call.name === 'delegate' ? 'delegate.first' : 'delegate.again', { child })
  if (!call.result) return action
  const ending = answer.cancelled === true ? 'cancelled' : answer.success === true ? 'succeeded' : 'failed'
  return t(`delegate.${ending}`, { action })
}
