// One-line excerpts of texts that may be very long.

const EXCERPT = 160

const withoutMarks = (line: string): string => line.replace(/^[\s#>-]+|[*`]/g, '')

export const firstLine = (text: string): string => withoutMarks(text.trimStart().slice(0, EXCERPT).split('\n')[0] ?? '')

/** The line being written. A long one is shown from its latest sentence, so that the excerpt keeps moving. */
export function lastLine(text: string): string {
  const sentences = text.slice(-EXCERPT * 4).split(/\n|(?<=[.!?] |[。！？])/)
  return sentences.map(withoutMarks).findLast((sentence) => sentence.trim()) ?? ''
}
