// Highlights code, loading the grammars when the first piece of code is shown.

import type { HLJSApi } from 'highlight.js'
import { shallowRef } from 'vue'

/** Longer code would hold up typing each time that it grows. */
const MAX_HIGHLIGHTED = 20_000

const highlighter = shallowRef<HLJSApi>()
let loading: Promise<unknown> | undefined

/** Gives HTML, or nothing where the code is to be shown plain. A reactive caller runs again once grammars load. */
export function highlight(code: string, language: string): string {
  if (!language || code.length > MAX_HIGHLIGHTED) return ''
  loading ??= import('highlight.js/lib/common').then(
    (module) => (highlighter.value = module.default),
    () => (loading = undefined),
  )
  if (!highlighter.value?.getLanguage(language)) return ''
  return highlighter.value.highlight(code, { language, ignoreIllegals: true }).value
}

/** The highlighter knows languages by their usual extensions too. */
export const languageOf = (path: string): string => /\.(\w+)$/.exec(path)?.[1] ?? ''
