<!-- One line of what a running child waits for or, while its tab is open, is writing or doing. -->
<script setup lang="ts">
import { refThrottled } from '@vueuse/core'
import { computed } from 'vue'
import type { Execution } from '../server/wire'
import { now } from '../shell/clock'
import { lastMarkdownLine } from '../transcript/excerpts'
import { feedOf } from '../transcript/subscriptions'
import { summaryOf } from '../transcript/summaries'
import { describeCallWait, describeModelWait } from '../transcript/waits'
import RunTotals from './RunTotals.vue'
import { progressOf, totalsOf } from './tree'

const REDRAW_MS = 200

const props = defineProps<{ execution: Execution }>()

const wait = computed(() => {
  const { llmWait, callWait } = progressOf(props.execution) ?? {}
  return llmWait ? describeModelWait(llmWait, now.value) : callWait && describeCallWait(callWait, now.value)
})

const transcript = refThrottled(
  computed(() => feedOf(props.execution.childSessionId)?.transcript),
  REDRAW_MS,
)
const latest = computed(() => {
  if (!transcript.value) return ''
  const { partial, messages, openCalls } = transcript.value
  const calls = messages.findLast(({ role }) => role !== 'TOOL')?.toolCalls ?? []
  const running = calls.find(({ id }) => openCalls.has(id))
  return lastMarkdownLine(partial.content || partial.thinking) || (running ? summaryOf(running.function) : '')
})
</script>

<template>
  <span v-if="wait" class="wait meta plain">{{ wait }}</span>
  <span v-else-if="latest" class="excerpt clip meta">{{ latest }}</span>
  <RunTotals v-else v-bind="totalsOf([execution])" />
</template>

<style scoped>
.wait {
  color: var(--ask);
}
.excerpt {
  height: 1.5em;
  contain: strict;
}
</style>
