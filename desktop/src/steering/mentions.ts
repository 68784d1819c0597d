// Reads a message that begins with `@`, and so is meant for a child.

import type { Execution } from '../server/wire'

export interface Mention {
  /** The children that what has been typed of a name could mean. */
  candidates: Execution[]
  addressee?: Execution
  words: string
}

/** `latest` has each child's latest execution. A name that is no child's number leaves an ordinary message. */
export function mentionIn(text: string, latest: readonly Execution[]): Mention {
  const [, name = '', words] = /^[@＠]#?(\S*)(?:\s([^]*))?$/.exec(text) ?? []
  if (!/^[@＠]/.test(text)) return { candidates: [], words: text }
  if (words !== undefined) {
    return { candidates: [], addressee: latest.find(({ childSessionId }) => String(childSessionId) === name), words }
  }
  const fits = ({ childSessionId, agentType, taskDescription }: Execution): boolean =>
    `${childSessionId} ${agentType} ${taskDescription}`.toLowerCase().includes(name.toLowerCase())
  const runningFirst = (a: Execution, b: Execution): number =>
    Number(b.status === 'RUNNING') - Number(a.status === 'RUNNING')
  return { candidates: latest.filter(fits).sort(runningFirst), words: '' }
}
