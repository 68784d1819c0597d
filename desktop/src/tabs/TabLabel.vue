<!-- A tab's state and title. -->
<script setup lang="ts">
import { FileDiff, GitCompareArrows, MessageSquare } from '@lucide/vue'
import { computed } from 'vue'
import StateMark from '../controls/StateMark.vue'
import { t } from '../locales'
import { isAsking, stateOfTree } from '../sessions/activity'
import { sessionOf } from '../sessions/sessions'
import type { State } from '../subagents/state'
import { firstLine } from '../transcript/excerpts'
import type { Desk } from './desk'
import type { Tab } from './tabs'

const props = defineProps<{ tab: Tab; desk: Desk }>()

const label = computed<{ name: string; number?: number; detail?: string; state?: State }>(() => {
  const { tab, desk } = props
  switch (tab.kind) {
    case 'subagent': {
      const tree = desk.treeOf(tab.parentId)
      const { agentType, task } = tree.nameOf(tab.sessionId)
      return {
        name: agentType,
        number: tab.sessionId,
        detail: firstLine(task),
        state: tree.stateOfChild(tab.sessionId),
      }
    }
    case 'side': {
      const session = sessionOf(tab.sessionId)
      return {
        name: t('side.one'),
        detail: session?.title,
        state: stateOfTree(tab.sessionId, session?.phase ?? 'IDLE'),
      }
    }
    case 'diff':
      return { name: tab.change.path.split('/').at(-1) ?? '' }
    case 'review':
      return { name: t('review.title') }
    default:
      return { name: t('tabs.chat'), state: isAsking(tab.sessionId) ? 'ASKING' : undefined }
  }
})
const title = computed(() => [label.value.name, label.value.detail].filter(Boolean).join(': '))
</script>

<template>
  <StateMark v-if="label.state" :state="label.state" />
  <component :is="tab.kind === 'diff' ? FileDiff : tab.kind === 'review' ? GitCompareArrows : MessageSquare" v-else />
  <span v-if="label.detail" class="lines" :title>
    <span class="unseen">{{ title }}</span>
    <span class="kind clip" aria-hidden="true">{{ label.number && `#${label.number}` }} {{ label.name }}</span>
    <b class="clip" aria-hidden="true">{{ label.detail }}</b>
  </span>
  <b v-else class="clip" :title>{{ label.name }}</b>
</template>

<style scoped>
b {
  font-weight: 550;
}
.lines {
  position: relative;
  display: grid;
  min-width: 0;
  line-height: 1.3;
}
.kind {
  color: var(--muted);
  font-size: 11px;
}
</style>
