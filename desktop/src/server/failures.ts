// Words a failed request. The server's own message is exact but English, so other languages go by its codes.

import { language, t, type Key } from '../locales'

/** The body of a failure. A proxy in front of the server answers its own failures with a page instead. */
export interface Failure {
  message: string
  reason?: string
}

/** What a status means for one request, where that is more than it means for any. */
export type Meanings = Partial<Record<number, string>>

const REASONS = [
  'correction_in_progress',
  'correction_timeout',
  'stop_timeout',
  'cancelled',
  'limit_reached',
  'conflict',
] as const
const STATUSES = [400, 401, 403, 404, 409, 413, 429, 503] as const

export function describeFailure(status: number, failure?: Failure, meanings: Meanings = {}): string {
  if (!failure) return t('error.status', { status })
  if (language.value === 'en') return failure.message
  const reason = REASONS.find((known) => known === failure.reason)
  // Only the message names the files.
  if (reason === 'conflict') return `${t('refusal.conflict')}\n${failure.message}`
  const known = STATUSES.find((each) => each === status)
  const words: Key = reason ? `refusal.${reason}` : known ? `error.status${known}` : 'error.status'
  return (!reason && meanings[status]) || t(words, { status })
}
