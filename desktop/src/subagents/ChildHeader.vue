<!-- The line above a child's transcript: its model, how it stands and what it has used. -->
<script setup lang="ts">
import { Eye } from '@lucide/vue'
import StateMark from '../controls/StateMark.vue'
import { t } from '../locales'
import ModelChip from '../sessions/ModelChip.vue'
import { fetchSession, sessionOf } from '../sessions/sessions'
import { report } from '../shell/alerts'
import RunTotals from './RunTotals.vue'
import { totalsOf, type Tree } from './tree'

const props = defineProps<{ tree: Tree; childId: number }>()
fetchSession(props.childId).catch(report)
</script>

<template>
  <header class="child-header line wrap">
    <h2 class="clip">{{ tree.nameOf(childId).agentType }}</h2>
    <span class="meta">#{{ childId }}</span>
    <StateMark :state="tree.stateOfChild(childId)" named />
    <RunTotals class="totals" v-bind="totalsOf(tree.executionsOf(childId))" />
    <ModelChip :name="sessionOf(childId)?.modelName" />
    <span class="chip" :title="t('subagents.readOnlyHint')"><Eye />{{ t('subagents.readOnly') }}</span>
  </header>
</template>

<style scoped>
.totals {
  flex: 1 1 auto;
}
header {
  row-gap: 4px;
  padding: 8px 16px;
  border-bottom: 1px solid var(--line);
}
</style>
