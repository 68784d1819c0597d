<!-- A parent's children, each a button that opens its tab, and a menu that steers it. -->
<script setup lang="ts">
import StateMark from '../controls/StateMark.vue'
import LineCounts from '../diffs/LineCounts.vue'
import { formatDuration } from '../locales'
import type { Execution } from '../server/wire'
import SteerMenu from '../steering/SteerMenu.vue'
import { firstLine } from '../transcript/excerpts'
import { useNetCounts } from './counts'
import { spanOf } from './timeline'
import type { Tree } from './tree'

const props = defineProps<{ tree: Tree; now: number; current?: number }>()
const emit = defineEmits<{ open: [childId: number]; review: [execution: Execution] }>()

const counts = useNetCounts(props.tree)

function timeOf(childId: number): string {
  const spans = props.tree.executionsOf(childId).map((execution) => spanOf(execution, props.now))
  return formatDuration(spans.reduce((sum, { start, end }) => sum + end - start, 0))
}
</script>

<template>
  <ul class="list">
    <li v-for="child in tree.children.value" :key="child.id" class="with-menu line">
      <button type="button" class="entry grow" :aria-current="child.id === current" @click="emit('open', child.id)">
        <span class="line">
          <StateMark :state="tree.stateOfChild(child.id)" />
          <b class="clip">{{ tree.nameOf(child.id).agentType }}</b>
          <span class="meta grow">#{{ child.id }}</span>
          <LineCounts :added="counts.get(child.id)?.added ?? 0" :deleted="counts.get(child.id)?.deleted ?? 0" />
          <span class="meta fixed">{{ timeOf(child.id) }}</span>
        </span>
        <span class="task clip meta">{{ firstLine(child.taskDescription ?? child.title) }}</span>
      </button>
      <SteerMenu
        v-for="execution in tree.executionsOf(child.id).slice(-1)"
        :key="execution.childSessionId"
        :execution
        :executions="tree.executions.value"
        compact
        @review="emit('review', $event)"
      />
    </li>
  </ul>
</template>

<style scoped>
li {
  content-visibility: auto;
  contain-intrinsic-size: auto 48px;
}
b {
  font-weight: 550;
}
.task {
  display: block;
  padding-left: 22px;
}
</style>
