// Words a notice from its metadata. Its stored text is English, and is often written for the model.

import { formatList, t } from '../locales'
import type { Message, Warning } from '../server/wire'
import { spellOut } from '../text/invisible'
import { asCount, asText, isFields, textsOf, type Fields } from './json'

const LEFT_OUT = ['reasoning', 'images', 'tool', 'middle'] as const
const STEERING = ['spawn', 'followup', 'hint', 'correct', 'cancel'] as const
const PATHS_NAMED = 5

function describeSteering({ action, childSessionId, text }: Fields, user: 'you' | 'user'): string | undefined {
  const known = STEERING.find((each) => each === action)
  return (
    known &&
    t(`steered.${known}`, { who: t(`turn.${user}`), id: asCount(childSessionId) ?? '', text: asText(text) ?? '' })
  )
}

function describeRewind({ isRedo, paths, notRewound, leftOut }: Fields): string {
  const [changed, left] = [textsOf(paths), textsOf(notRewound)]
  const named = (all: string[], more = false): string =>
    formatList(all.slice(0, PATHS_NAMED)) + (more || all.length > PATHS_NAMED ? '…' : '')
  const first = changed.length
    ? t(isRedo ? 'notice.redone' : 'notice.rewound', { paths: named(changed, !!leftOut) })
    : t('steer.nothingChanged')
  return left.length ? `${first}\n${t('notice.notRewound', { paths: named(left) })}` : first
}

function describeWarning(warning: Warning): string {
  return spellOut(
    t(`warning.${warning.code}`, {
      ...warning,
      cause: 'cause' in warning ? t(`cause.${warning.cause.code}`, warning.cause) : '',
      types: 'types' in warning ? formatList(warning.types) : '',
    }),
  )
}

function describeBranch({ state, childSessionId }: Fields, user: 'you' | 'user'): string {
  const values = { who: t(`turn.${user}`), id: asCount(childSessionId) ?? '' }
  return t(state === 'applied' ? 'steered.apply' : 'steered.discard', values)
}

/** Nothing for a notice of an unknown kind. */
export function describeNotice({ metadata }: Message, user: 'you' | 'user'): string {
  const { leftOut, steered, rewound, stoppedTasks, warningDetails, branchChanged } = metadata
  const kind = isFields(leftOut) && LEFT_OUT.find((known) => known === leftOut.kind)
  return [
    isFields(steered) && describeSteering(steered, user),
    isFields(branchChanged) && describeBranch(branchChanged, user),
    isFields(warningDetails) && describeWarning(warningDetails as Warning),
    isFields(rewound) && describeRewind(rewound),
    Array.isArray(stoppedTasks) && t('notice.stoppedTasks', { n: stoppedTasks.length }),
    kind && t(`leftOut.${kind}`, { name: asText(leftOut.name) ?? '' }),
    metadata.continuation && t('notice.continuation'),
    metadata.compactionFailed && t('notice.compactionFailed'),
    metadata.rewindUnfinished && t('notice.rewindUnfinished'),
    metadata.moreNotices && t('notice.more'),
    metadata.repeatedCalls && t('notice.repeatedCalls'),
  ]
    .filter(Boolean)
    .join('\n')
}
