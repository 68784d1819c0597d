<!-- A tool call: one line that unfolds, with what it prints or waits for, and what it brought. -->
<script setup lang="ts">
import { computed } from 'vue'
import FoldButton from '../controls/FoldButton.vue'
import StateMark from '../controls/StateMark.vue'
import FileChips from '../diffs/FileChips.vue'
import MessageImages from '../images/MessageImages.vue'
import { t } from '../locales'
import GivenAnswers from '../prompts/GivenAnswers.vue'
import { now } from '../shell/clock'
import ChildCard from '../subagents/ChildCard.vue'
import { startsChild } from '../subagents/links'
import ReportCard from '../subagents/ReportCard.vue'
import { reportsOfCall } from '../subagents/reports'
import CallDetails from './CallDetails.vue'
import { failureOf, outputOf, stateOfOpenCall, stateOfResult } from './calls'
import { asText } from './json'
import type { Call } from './rows'
import { outcomeOf, summaryOf } from './summaries'
import { useExpanded, useTranscript } from './surroundings'
import { describeCallWait, formatSince } from './waits'

const props = defineProps<{ id: string; call: Call }>()
const transcript = useTranscript()

const open = useExpanded(() => `call-${props.id}`)
const reports = computed(() => reportsOfCall(props.call))
const summary = computed(() => summaryOf(props.call))
// A call that has its result does not read the transcript, and so costs nothing while text streams.
const state = computed(() => stateOfResult(props.call) ?? stateOfOpenCall(props.call, transcript.value))
const activity = computed(() =>
  props.call.result ? undefined : transcript.value.openCalls.get(props.call.id)?.activity,
)
const output = computed(() => (props.call.result ? '' : outputOf(props.call, transcript.value)))

const outcome = computed(() => {
  if (state.value === 'RUNNING' && activity.value) return formatSince(activity.value.since, now.value)
  return outcomeOf(props.call) || (state.value === 'COMPLETED' ? '' : t(`state.${state.value}`))
})
const denial = computed(
  () => state.value === 'DENIED' && props.call.result && asText(failureOf(props.call.result).reason),
)
</script>

<template>
  <ChildCard v-if="startsChild(call)" v-model="open" :call :call-state="state" :data-tool="call.name" />
  <div v-else :data-tool="call.name">
    <FoldButton v-model="open">
      <StateMark :state />
      <code class="name clip">{{ call.name }}</code>
      <span class="summary clip muted">{{ summary }}</span>
      <span v-if="outcome" class="outcome clip meta" :data-state="state">{{ outcome }}</span>
    </FoldButton>
    <p v-if="state === 'WAITING' && activity" class="under meta">{{ describeCallWait(activity, now) }}</p>
    <pre v-if="output" class="output">{{ output }}</pre>
    <p v-if="denial" class="under plain">{{ t('call.denial', { reason: denial }) }}</p>
    <CallDetails v-if="open" :call />
    <GivenAnswers v-if="call.name === 'ask_user_questions' && call.result" class="under" :result="call.result.text" />
    <ReportCard v-for="(report, index) in reports" :id="`${id}-${index}`" :key="index" :report />
    <template v-if="call.resultMessage">
      <MessageImages class="under" :message="call.resultMessage" />
      <FileChips v-if="reports.length === 0" class="under" :message="call.resultMessage" />
    </template>
  </div>
</template>

<style scoped>
.name {
  flex: none;
  max-width: 60%;
  font-weight: 550;
}
.summary {
  flex: 1 1 0;
}
.outcome {
  flex: 0 1 auto;
}
.outcome:not([data-state='COMPLETED'], [data-state='RUNNING']) {
  color: var(--state);
}
.under {
  padding-left: 22px;
}
.output {
  overflow: hidden;
  margin: 2px 0 6px 22px;
  padding: 6px 10px;
  border-radius: var(--radius);
  background: var(--sunken);
  color: var(--muted);
  text-overflow: ellipsis;
}
/* The summary says it in the reader's words, and needs the room. */
@media (max-width: 480px) {
  .name:has(+ .summary:not(:empty)) {
    display: none;
  }
}
</style>
