<!-- A lane for each child, a bar for each execution, and a mark where a correction cut one short. -->
<script setup lang="ts">
import { computed } from 'vue'
import { formatCount, formatDuration, formatTokens, t } from '../locales'
import type { Execution } from '../server/wire'
import { firstLine } from '../transcript/excerpts'
import { layOut, spanOf } from './timeline'
import { stateOfExecution, totalsOf, type Tree } from './tree'

const props = defineProps<{ tree: Tree; now: number }>()
const emit = defineEmits<{ open: [childId: number] }>()

const timeline = computed(() => layOut(props.tree.executions.value, props.now))
const anyCorrected = computed(() => props.tree.executions.value.some(({ endReason }) => endReason === 'CORRECTED'))

const percent = (share: number): string => `${(share * 100).toFixed(2)}%`

function describe(execution: Execution): string {
  const { start, end } = spanOf(execution, props.now)
  return [
    t(`state.${stateOfExecution(execution)}`),
    formatDuration(end - start),
    formatTokens(totalsOf([execution]).tokens),
    firstLine(execution.taskDescription),
  ].join(' · ')
}
</script>

<template>
  <ul class="list">
    <li v-for="{ childId, bars } in timeline.lanes" :key="childId">
      <button type="button" class="entry lane" @click="emit('open', childId)">
        <span class="clip meta">#{{ childId }} {{ tree.nameOf(childId).agentType }}</span>
        <span class="track">
          <span
            v-for="{ execution, left, width } in bars"
            :key="execution.id"
            class="bar"
            role="img"
            :data-state="stateOfExecution(execution)"
            :aria-label="describe(execution)"
            :title="describe(execution)"
            :style="{ left: percent(left), width: percent(width) }"
          />
        </span>
        <span class="tokens meta">{{ formatCount(totalsOf(tree.executionsOf(childId)).tokens) }}</span>
      </button>
    </li>
  </ul>
  <p class="lane axis meta">
    <span />
    <span class="line">
      <span class="grow">0</span><span>{{ formatDuration(timeline.busyMs) }}</span>
    </span>
    <span class="tokens">{{ t('timeline.tokens') }}</span>
  </p>
  <p v-if="anyCorrected" class="legend line meta"><i />{{ t('state.CORRECTED') }}</p>
</template>

<style scoped>
.lane {
  display: grid;
  grid-template-columns: 84px minmax(0, 1fr) 38px;
  align-items: center;
  gap: 6px;
  padding: 3px 8px;
}
.track {
  position: relative;
  height: 8px;
  border-radius: 3px;
  background: var(--line);
}
.bar {
  position: absolute;
  min-width: 3px;
  height: 100%;
  border-radius: 3px;
  background: var(--state);
}
.bar[data-state='ASKING'],
.bar[data-state='WAITING'] {
  background: var(--ask-fill);
}
.bar[data-state='CORRECTED'] {
  z-index: 1;
  background: color-mix(in srgb, var(--turn) 45%, var(--panel));
}
.bar[data-state='CORRECTED']::after,
.legend i {
  width: 10px;
  height: 10px;
  border-radius: 2px;
  outline: 2px solid var(--panel);
  background: var(--turn);
  rotate: 45deg;
}
.bar[data-state='CORRECTED']::after {
  content: '';
  position: absolute;
  top: -1px;
  right: -5px;
}
.tokens {
  text-align: right;
  white-space: nowrap;
}
.axis {
  font-size: 11px;
}
.legend {
  padding: 2px 10px;
}
.legend i {
  scale: 0.8;
}
</style>
