// Words what a run is waiting for, and for how long.

import { formatDuration, language, t } from '../locales'
import type { CallActivity, ModelWait } from '../server/wire'

export const formatSince = (since: string, now: number): string => formatDuration(Math.max(0, now - Date.parse(since)))

export function describeModelWait({ reason, detail, quote, since, until }: ModelWait, now: number): string {
  const left = until ? Date.parse(until) - now : 0
  const time =
    left > 0 ? t('wait.until', { time: formatDuration(left) }) : t('wait.since', { time: formatSince(since, now) })
  return [t(`wait.${reason}`), time, language.value === 'en' ? detail : quote].filter(Boolean).join(' · ')
}

export function describeCallWait({ kind, since }: CallActivity, now: number): string {
  return kind === 'running' ? '' : `${t(`wait.${kind}`)} · ${t('wait.since', { time: formatSince(since, now) })}`
}
