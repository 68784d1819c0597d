<!-- The right panel: a parent's children and their timeline, the session's side tasks, and the tokens spent. -->
<script setup lang="ts">
import { Plus } from '@lucide/vue'
import { computed } from 'vue'
import IconButton from '../controls/IconButton.vue'
import LoadFailure from '../controls/LoadFailure.vue'
import LoadingLines from '../controls/LoadingLines.vue'
import StateMark from '../controls/StateMark.vue'
import { formatCost, formatCount, t } from '../locales'
import type { Session } from '../server/wire'
import { stateOfTree } from '../sessions/activity'
import SessionMenu from '../sessions/SessionMenu.vue'
import { sessionOf, titleOf } from '../sessions/sessions'
import { now as clock } from '../shell/clock'
import type { Desk } from '../tabs/desk'
import { parentOf } from '../tabs/tabs'
import ChildList from './ChildList.vue'
import TimelineChart from './TimelineChart.vue'
import { totalsOf } from './tree'

const props = defineProps<{ session: Session; desk: Desk }>()
const emit = defineEmits<{ newSideTask: [] }>()

const current = computed(() => ('sessionId' in props.desk.active.value ? props.desk.active.value.sessionId : undefined))
const tree = computed(() => props.desk.treeOf(parentOf(props.desk.active.value)))
const sideTasks = computed(() =>
  props.desk.treeOf(props.session.id).sideTasks.value.map((side) => sessionOf(side.id) ?? side),
)
const running = computed(() => tree.value.executions.value.filter(({ status }) => status === 'RUNNING').length)

const parent = computed(() => sessionOf(tree.value.parentId))
const ownTokens = computed(() => parent.value?.usage.total_tokens ?? 0)
const spent = computed(() => totalsOf(tree.value.executions.value))
const cost = computed(() => (parent.value?.usage.cost ?? 0) + spent.value.cost)

// A tree at rest is not drawn again every second.
const now = computed(() => (running.value > 0 ? clock.value : 0))

const openChild = (sessionId: number): void =>
  props.desk.open({ kind: 'subagent', sessionId, parentId: tree.value.parentId })
</script>

<template>
  <aside class="tree" :aria-label="t('subagents.panel')">
    <section class="children">
      <header class="line">
        <h2 class="grow">{{ t('subagents.title') }}</h2>
        <span v-if="running" class="meta">{{ t('subagents.running', { n: running }) }}</span>
      </header>
      <LoadFailure v-if="tree.error.value" :reason="tree.error.value" @retry="tree.load()" />
      <LoadingLines v-else-if="!tree.children.value" />
      <p v-else-if="tree.children.value.length === 0" class="hint meta">{{ t('subagents.none') }}</p>
      <ChildList
        :key="tree.parentId"
        class="bounded"
        :tree
        :now
        :current
        @open="openChild"
        @review="desk.review($event.parentSessionId, $event.id)"
      />
    </section>

    <section v-if="tree.executions.value.length" class="timeline">
      <header class="line">
        <h2>{{ t('timeline.title') }}</h2>
      </header>
      <TimelineChart :tree :now @open="openChild" />
    </section>

    <section class="side-tasks">
      <header class="line">
        <h2 class="grow">{{ t('side.title') }}</h2>
        <IconButton :icon="Plus" :label="t('side.new')" @click="emit('newSideTask')" />
      </header>
      <p v-if="sideTasks.length === 0" class="hint meta">{{ t('side.about') }}</p>
      <div v-for="side in sideTasks" :key="side.id" class="with-menu line">
        <button
          type="button"
          class="entry line grow"
          :aria-current="side.id === current"
          @click="desk.open({ kind: 'side', sessionId: side.id })"
        >
          <StateMark :state="stateOfTree(side.id, side.phase)" />
          <span class="clip">{{ titleOf(side) }}</span>
        </button>
        <SessionMenu :session="side" side />
      </div>
    </section>

    <section>
      <header class="line">
        <h2>{{ t('usage.title') }}</h2>
      </header>
      <dl class="hint meta">
        <dt>{{ t('usage.parent') }}</dt>
        <dd>{{ formatCount(ownTokens) }}</dd>
        <dt>{{ t('subagents.title') }}</dt>
        <dd>{{ formatCount(spent.tokens) }}</dd>
        <dt class="total">{{ t(parent?.tokenBudget ? 'usage.ofBudget' : 'usage.total') }}</dt>
        <dd class="total">
          {{ formatCount(ownTokens + spent.tokens) }}
          <template v-if="parent?.tokenBudget">/ {{ formatCount(parent.tokenBudget) }}</template>
        </dd>
        <template v-if="cost > 0">
          <dt class="total" :title="t('usage.costHint')">{{ t('usage.cost') }}</dt>
          <dd class="total">{{ formatCost(cost) }}</dd>
        </template>
      </dl>
    </section>
  </aside>
</template>

<style scoped>
.tree {
  overflow-y: auto;
  height: 100%;
  border-left: 1px solid var(--line);
  background: var(--panel);
  contain: strict;
}
section {
  padding: 0 8px 12px;
}
section + section {
  border-top: 1px solid var(--line);
}
header {
  height: calc(var(--bar) - 1px);
  margin-bottom: -4px;
  padding-inline: 8px;
}
.hint {
  padding-inline: 8px;
}
.bounded {
  overflow-y: auto;
  max-height: 42vh;
}
dl {
  display: grid;
  grid-template-columns: 1fr auto;
  gap: 3px;
}
dd {
  text-align: right;
}
.total {
  color: var(--text);
  font-weight: 550;
}
.tree :deep(.with-menu) {
  padding-right: 8px;
  gap: 2px;
}
.tree :deep(.entry) {
  width: 100%;
  border-radius: 7px;
}
.tree :deep(.entry:not(.lane)) {
  padding: 5px 8px;
}
.tree :deep(.entry:is(:hover, [aria-current='true'])) {
  background: var(--hover);
}
</style>
