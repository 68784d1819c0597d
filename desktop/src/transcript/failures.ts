// Words why a run failed, from its codes.

import { t } from '../locales'
import type { RunError } from '../server/wire'

/** What release 0.1.0 or an import stored has no codes. */
export function describeRunError(error?: RunError | null): string {
  if (!error) return t('runError.unknown')
  const { code, advice, quote } = error
  return [t(`runError.${code}`), quote, advice && t(`advice.${advice}`)].filter(Boolean).join('\n')
}
