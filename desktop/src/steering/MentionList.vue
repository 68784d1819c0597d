<!-- The children that an `@` in the message box can address. The focus stays in the box. -->
<script setup lang="ts">
import { useTemplateRef, watchPostEffect } from 'vue'
import StateMark from '../controls/StateMark.vue'
import { t } from '../locales'
import type { Execution } from '../server/wire'
import { stateOfExecution } from '../subagents/tree'
import { firstLine } from '../transcript/excerpts'
import { nameOf } from './offer'

const props = defineProps<{ id: string; candidates: Execution[]; current: number }>()
const emit = defineEmits<{ choose: [execution: Execution] }>()

const list = useTemplateRef('list')
watchPostEffect(() => list.value?.children[props.current]?.scrollIntoView({ block: 'nearest' }))
</script>

<template>
  <ul :id ref="list" class="mentions list card" role="listbox" tabindex="0" :aria-label="t('subagents.title')">
    <li
      v-for="(execution, index) in candidates"
      :id="`${id}-${index}`"
      :key="execution.id"
      class="line"
      role="option"
      :aria-selected="index === current"
      @mousedown.prevent
      @click="emit('choose', execution)"
    >
      <StateMark :state="stateOfExecution(execution)" />
      <b class="fixed">{{ nameOf(execution) }}</b>
      <span class="clip muted">{{ firstLine(execution.taskDescription) }}</span>
    </li>
  </ul>
</template>

<style scoped>
.mentions {
  overflow-y: auto;
  max-height: 180px;
  margin-bottom: 6px;
  padding: 4px;
}
li {
  padding: 5px 8px;
  border-radius: 6px;
  cursor: pointer;
}
li:is(:hover, [aria-selected='true']) {
  background: var(--hover);
}
b {
  font-weight: 550;
}
</style>
