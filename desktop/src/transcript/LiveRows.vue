<!-- What follows the stored messages: the reply being streamed, how the run stands, and messages that wait. -->
<script setup lang="ts">
import { computed } from 'vue'
import StateMark from '../controls/StateMark.vue'
import { t } from '../locales'
import { outbox } from '../sessions/drafts'
import CallRow from './CallRow.vue'
import type { Transcript } from './reducer'
import ReplyRow from './ReplyRow.vue'
import { useSurroundings } from './surroundings'
import UserRow from './UserRow.vue'

/** `openCalls` are the ids of stored calls that have no result yet. */
const props = defineProps<{ transcript: Transcript; openCalls: ReadonlySet<string> }>()
const { sessionId, executions } = useSurroundings()
const sending = computed(() => outbox.value.filter((message) => message.sessionId === sessionId))

// A snapshot is followed by the start of every open call, stored or not.
const calls = computed(() =>
  props.transcript.partial.calls.filter(({ id }) => !props.openCalls.has(id)).map((call) => ({ ...call, summary: '' })),
)

const activity = computed(() => {
  const { phase, retry, prompts, partial, compacting, run } = props.transcript
  if (phase !== 'RUNNING' || prompts.length > 0) return undefined
  if (retry) return t('transcript.retrying', { attempt: retry.attempt, reason: retry.reason })
  if (compacting && compacting === run) return t('transcript.compacting')
  const n = executions().filter(
    ({ status, parentSessionId }) => status === 'RUNNING' && parentSessionId === sessionId,
  ).length
  return n > 0 && !partial.content && !partial.thinking ? t('transcript.waiting', { n }) : t('transcript.working')
})
</script>

<template>
  <div class="column">
    <ReplyRow
      id="live"
      class="streaming"
      :content="transcript.partial.content"
      :thinking="transcript.partial.thinking"
    />
    <CallRow v-for="call in calls" :id="`live-${call.id}`" :key="call.id" :call waiting="RUNNING" />
    <p class="activity line muted" role="status">
      <template v-if="activity">
        <StateMark state="RUNNING" aria-hidden="true" /><span class="plain">{{ activity }}</span>
      </template>
      <StateMark v-else-if="transcript.phase === 'CANCELLED'" state="CANCELLED" aria-hidden="true" />
      <span v-if="transcript.phase === 'CANCELLED'">{{ t('transcript.stopped') }}</span>
    </p>
    <UserRow
      v-for="{ id, content } in transcript.inbox"
      :id="String(id)"
      :key="id"
      :text="content"
      turn="later"
      pending="queued"
    />
    <UserRow
      v-for="{ eventId, content } in sending"
      :id="eventId"
      :key="eventId"
      :text="content"
      turn="later"
      pending="sending"
    />
  </div>
</template>

<style scoped>
.column {
  padding-bottom: 12px;
}
.activity {
  min-height: 32px;
  padding-left: 3px;
  gap: 6px;
}
</style>
