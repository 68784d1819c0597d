<!-- The stored rows, of which only those in sight are drawn. Streamed text never redraws them. -->
<script setup lang="ts">
import { Virtualizer } from 'virtua/vue'
import { onBeforeUnmount, onMounted, ref, useTemplateRef, watch } from 'vue'
import type { State } from '../subagents/state'
import CallRow from './CallRow.vue'
import type { Place } from './feed'
import MessageRow from './MessageRow.vue'
import type { Transcript } from './reducer'
import type { Call, Row } from './rows'

const props = defineProps<{
  rows: Row[]
  results: Transcript['results']
  prompts: Transcript['prompts']
  running: boolean
  scroller: HTMLElement
  startMargin: number
  place?: Place
}>()
const emit = defineEmits<{ leave: [place: Place] }>()

const list = useTemplateRef('list')

/** Tells the list that rows came in at the top, so that it holds the reader's place. */
const shift = ref(false)
watch(
  () => props.rows,
  (rows, before) => (shift.value = rows[0]?.key !== before[0]?.key && rows.at(-1)?.key === before.at(-1)?.key),
)

onMounted(() => props.place && list.value?.scrollToIndex(props.place.index, { offset: props.place.offset }))
onBeforeUnmount(() => {
  if (!list.value) return
  const index = list.value.findItemIndex(list.value.scrollOffset)
  emit('leave', { index, offset: list.value.scrollOffset - props.startMargin - list.value.getItemOffset(index) })
})

function withEarlyResult(call: Call): Call {
  const early = call.result ? undefined : props.results.get(call.id)
  if (!early) return call
  return { ...call, result: { text: early.result, failed: early.status === 'error', summary: early.summary } }
}

function waitingOf(call: Call): State {
  if (props.prompts.some((prompt) => prompt.toolCallId === call.id)) return 'ASKING'
  return props.running ? 'RUNNING' : 'IDLE'
}
</script>

<template>
  <Virtualizer
    ref="list"
    v-slot="{ item: row }"
    :data="rows"
    :shift
    :scroll-ref="scroller"
    :start-margin
    :buffer-size="500"
  >
    <div :key="row.key" class="row column">
      <CallRow
        v-if="row.kind === 'call'"
        :id="row.key"
        :call="withEarlyResult(row.call)"
        :waiting="waitingOf(row.call)"
      />
      <MessageRow v-else :row />
    </div>
  </Virtualizer>
</template>

<style scoped>
.row {
  display: flow-root;
}
</style>
