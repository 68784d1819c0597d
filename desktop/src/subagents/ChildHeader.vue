<!-- The line above a child's transcript: how it stands and what it has used. -->
<script setup lang="ts">
import { Eye } from '@lucide/vue'
import StateMark from '../controls/StateMark.vue'
import { t } from '../locales'
import RunTotals from './RunTotals.vue'
import { totalsOf, type Tree } from './tree'

defineProps<{ tree: Tree; childId: number }>()
</script>

<template>
  <header class="child-header line">
    <h2 class="clip">{{ tree.nameOf(childId).agentType }}</h2>
    <span class="meta">#{{ childId }}</span>
    <StateMark :state="tree.stateOfChild(childId)" named />
    <RunTotals class="grow" v-bind="totalsOf(tree.executionsOf(childId))" />
    <span class="chip" :title="t('subagents.readOnlyHint')"><Eye />{{ t('subagents.readOnly') }}</span>
  </header>
</template>

<style scoped>
header {
  padding: 8px 16px;
  border-bottom: 1px solid var(--line);
}
</style>
