// One-line excerpts of texts that may be very long.

import { withoutMarks } from '../text/markdown'

const EXCERPT = 160

export const firstLine = (text: string): string => text.trimStart().slice(0, EXCERPT).split('\n')[0] ?? ''

function firstWithWords(lines: string[]): string {
  for (const line of lines) {
    const words = withoutMarks(line)
    if (words) return words
  }
  return ''
}

export const firstMarkdownLine = (text: string): string =>
  firstWithWords(
    text
      .trimStart()
      .slice(0, EXCERPT * 2)
      .split('\n'),
  )

/** The line being written. A long one is shown from its latest sentence, so that the excerpt keeps moving. */
export const lastMarkdownLine = (text: string): string =>
  firstWithWords(
    text
      .slice(-EXCERPT * 4)
      .split(/\n|(?<=[.!?] |[。！？])/)
      .reverse(),
  )
