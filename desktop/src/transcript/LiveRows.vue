<!-- What follows the stored messages: the reply being streamed, how the run stands, and messages that wait. -->
<script setup lang="ts">
import { computed } from 'vue'
import StateMark from '../controls/StateMark.vue'
import { t } from '../locales'
import { outbox } from '../sessions/drafts'
import { now } from '../shell/clock'
import CallRow from './CallRow.vue'
import { streamingCalls } from './calls'
import type { Transcript } from './reducer'
import ReplyRow from './ReplyRow.vue'
import { useSurroundings } from './surroundings'
import UserRow from './UserRow.vue'
import { describeModelWait } from './waits'

const props = defineProps<{ transcript: Transcript }>()
const { sessionId, isChild, executions } = useSurroundings()
const sending = computed(() => outbox.value.filter((message) => message.sessionId === sessionId))

const activity = computed(() => {
  const { phase, wait, prompts, partial, compacting, openCalls } = props.transcript
  // A prompt, and a call that waits, speak for themselves.
  if (phase !== 'RUNNING' || prompts.length > 0) return undefined
  if ([...openCalls.values()].some(({ activity }) => activity && activity.kind !== 'running')) return undefined
  if (wait) return describeModelWait(wait, now.value)
  if (compacting) return t('transcript.compacting')
  const n = executions().filter((each) => each.status === 'RUNNING' && each.parentSessionId === sessionId).length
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
    <CallRow v-for="call in streamingCalls(transcript)" :id="`live-${call.id}`" :key="call.id" :call />
    <!-- A count of seconds would be read out again every second. -->
    <p class="activity line muted" :role="transcript.wait ? 'timer' : 'status'">
      <template v-if="activity">
        <StateMark :state="transcript.wait ? 'WAITING' : 'RUNNING'" aria-hidden="true" />
        <span class="plain">{{ activity }}</span>
      </template>
      <StateMark v-else-if="transcript.phase === 'CANCELLED'" state="STOPPED" named />
    </p>
    <UserRow
      v-for="message in transcript.inbox"
      :id="String(message.id)"
      :key="message.id"
      :text="message.content"
      :message
      :turn="isChild ? 'hint' : 'later'"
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
