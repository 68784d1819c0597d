// What the user has chosen or typed on an open prompt, which outlasts a change of tab and a reload.

import { reactive, watch } from 'vue'
import { useOwnStorage } from '../account/storage'
import { onFrame } from '../server/socket'

const drafts = useOwnStorage<Record<string, object>>('answers', {})

export function usePromptDraft<Draft extends object>(requestId: string, empty: Draft): Draft {
  const draft = reactive(drafts.value[requestId] ?? empty) as Draft
  watch(draft, () => (drafts.value = { ...drafts.value, [requestId]: draft }))
  return draft
}

onFrame(({ type, data }) => {
  if (type !== 'approval_resolved' && type !== 'ask_user_questions_cancelled') return
  drafts.value = Object.fromEntries(Object.entries(drafts.value).filter(([id]) => id !== data.requestId))
})
