// Words a failed request. The server's own message is exact but English, so other languages go by its codes.

import { formatList, language, t } from '../locales'

/** The body of a failure. A proxy in front of the server answers its own failures with a page instead. */
export interface Failure {
  message: string
  reason?: string
  files?: string[]
}

/** What a status means for one request, where that is more than it means for any. */
export type Meanings = Partial<Record<number, string>>

const REASONS = [
  'correction_in_progress',
  'correction_timeout',
  'stop_timeout',
  'cancelled',
  'limit_reached',
  'unknown_agent_type',
  'no_executor',
  'not_recorded',
] as const
const STATUSES = [400, 401, 403, 404, 409, 413, 429, 503] as const

export function describeRefusal(code: unknown): string | undefined {
  const reason = REASONS.find((known) => known === code)
  return reason && t(`refusal.${reason}`)
}

export function describeFailure(status: number, failure?: Failure, meanings: Meanings = {}): string {
  if (!failure) return t('error.status', { status })
  // The message of a conflict tells a model what to do about it.
  if (failure.files) return t('refusal.conflict', { paths: formatList(failure.files) })
  if (language.value === 'en') return failure.message
  const known = STATUSES.find((each) => each === status)
  return (
    describeRefusal(failure.reason) ??
    meanings[status] ??
    t(known ? `error.status${known}` : 'error.status', { status })
  )
}
