<!-- A chat, side task or subagent tab. A child's has no message box: it is steered through its parent. -->
<script setup lang="ts">
import { MessageSquare } from '@lucide/vue'
import { computed, useTemplateRef } from 'vue'
import EmptyState from '../controls/EmptyState.vue'
import StateMark from '../controls/StateMark.vue'
import { t } from '../locales'
import OpenPrompts from '../prompts/OpenPrompts.vue'
import type { Session } from '../server/wire'
import { askingIn, askingSideTasks } from '../sessions/activity'
import MessageComposer from '../sessions/MessageComposer.vue'
import { sessionOf, titleOf } from '../sessions/sessions'
import { offerUndoSince } from '../steering/offer'
import ChildHeader from '../subagents/ChildHeader.vue'
import { feedOf } from '../transcript/subscriptions'
import type { Surroundings } from '../transcript/surroundings'
import TranscriptView from '../transcript/TranscriptView.vue'
import type { Desk } from './desk'
import { parentOf, type Tab } from './tabs'

const props = defineProps<{ tab: Extract<Tab, { sessionId: number }>; desk: Desk }>()

// The pane is keyed by its tab, so these hold for its whole life, and every action goes to this session.
const { sessionId } = props.tab
const parentId = parentOf(props.tab)
const isChild = props.tab.kind === 'subagent'
const tree = props.desk.treeOf(parentId)
const feed = feedOf(sessionId)

// A side task that began as a copy of the chat has cards of the chat's children too.
const inherited = props.tab.kind === 'side' ? props.desk.treeOf(props.desk.sessionId) : undefined
const executions = computed(() => (isChild ? [] : [...(inherited?.executions.value ?? []), ...tree.executions.value]))
const parentOfChild = (childId: number): number => inherited?.executionsOf(childId)[0]?.parentSessionId ?? parentId

const surroundings: Surroundings = {
  sessionId,
  isChild,
  user: 'you',
  executions: () => executions.value,
  openChild: (childId) => props.desk.open({ kind: 'subagent', sessionId: childId, parentId: parentOfChild(childId) }),
  openDiff: (key, change) => props.desk.open({ kind: 'diff', key, parentId, change }),
  openReview: ({ parentSessionId, id }, path) => props.desk.review(parentSessionId, id, path),
  undoSince: isChild ? undefined : ({ id }) => offerUndoSince(sessionId, id),
}

const view = useTemplateRef('view')
const session = computed<Session | undefined>(() => sessionOf(sessionId))
const othersAsking = computed(() => [
  ...askingIn(sessionId)
    .filter((id) => id !== sessionId)
    .map((id) => ({ id, name: `${tree.nameOf(id).agentType} #${id}`, open: () => surroundings.openChild(id) })),
  ...askingSideTasks(sessionId).map((id) => ({
    id,
    name: t('side.named', { title: titleOf(sessionOf(id) ?? { title: '' }) }),
    open: () => props.desk.open({ kind: 'side', sessionId: id }),
  })),
])
</script>

<template>
  <template v-if="feed">
    <ChildHeader v-if="isChild" :tree :child-id="sessionId" />
    <TranscriptView ref="view" :feed :surroundings>
      <template #empty>
        <EmptyState
          :icon="MessageSquare"
          :title="t('transcript.empty')"
          :text="isChild ? '' : t('transcript.emptyHint')"
        />
      </template>
    </TranscriptView>
    <OpenPrompts :session-id :feed />
    <div v-if="othersAsking.length" class="asking column line wrap">
      <button v-for="{ id, name, open } in othersAsking" :key="id" type="button" class="button small" @click="open">
        <StateMark state="ASKING" aria-hidden="true" />
        <span class="clip">{{ t('prompts.childAsks', { name }) }}</span>
      </button>
    </div>
    <MessageComposer v-if="!isChild && session" :session :feed :tree @sent="view?.jumpToEnd()" />
  </template>
</template>

<style scoped>
.asking {
  padding-bottom: 8px;
}
.asking .button {
  max-width: 100%;
  border-color: transparent;
  background: var(--ask-soft);
  color: var(--ask);
}
</style>
