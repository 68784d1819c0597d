<!-- The review tab: the net change of the workspace or of one task, with work on branches apart, and what to do about it. -->
<script setup lang="ts">
import { GitBranch } from '@lucide/vue'
import { computed } from 'vue'
import OriginalText from '../controls/OriginalText.vue'
import { t } from '../locales'
import type { Execution } from '../server/wire'
import { isTreeRunning } from '../sessions/activity'
import { actionsOn, type TaskAction } from '../steering/actions'
import { nameOf, offerAction, offerRedoLast, offerUndoSince } from '../steering/offer'
import type { Desk } from '../tabs/desk'
import type { Tab } from '../tabs/tabs'
import { firstLine } from '../transcript/excerpts'
import NetChanges from './NetChanges.vue'

const props = defineProps<{ tab: Extract<Tab, { kind: 'review' }>; desk: Desk }>()
const { parentId } = props.tab
const tree = props.desk.treeOf(parentId)

const taskId = computed({ get: () => props.tab.taskId, set: (id) => props.desk.review(parentId, id) })
const task = computed(() => tree.executions.value.find(({ id }) => id === taskId.value))
// A corrected execution is part of the task that continued it.
const tasks = computed(() =>
  tree.executions.value.filter(({ id, endReason }) => endReason !== 'CORRECTED' || id === taskId.value),
)

const branches = computed(() => {
  if (taskId.value) return task.value?.branch ? [task.value] : []
  const isLatest = (execution: Execution): boolean => tree.executionsOf(execution.childSessionId).at(-1) === execution
  return tasks.value.filter((execution) => execution.branchState === 'open' && isLatest(execution))
})

const offered = (execution: Execution, wanted: TaskAction[]): TaskAction[] =>
  actionsOn(execution, tree.executions.value).filter((action) => wanted.includes(action))
</script>

<template>
  <header class="bar line wrap">
    <select v-model="taskId" class="input" :aria-label="t('review.scope')">
      <option :value="undefined">{{ t('review.tree') }}</option>
      <option v-for="each in tasks" :key="each.id" :value="each.id">
        {{ nameOf(each) }}: {{ firstLine(each.taskDescription) }}
      </option>
    </select>
    <template v-if="task">
      <span v-if="task.undone" class="chip">{{ t('steer.undone') }}</span>
      <span v-if="task.status === 'RUNNING'" class="meta">{{ t('review.running') }}</span>
      <button
        v-for="action in offered(task, ['undo', 'redo'])"
        :key="action"
        type="button"
        class="button"
        @click="offerAction(action, task)"
      >
        {{ t(`steer.${action}`) }}
      </button>
    </template>
    <span v-else-if="isTreeRunning(parentId)" class="meta">{{ t('review.running') }}</span>
    <template v-else>
      <button type="button" class="button" @click="offerUndoSince(parentId)">{{ t('review.undoLast') }}</button>
      <button type="button" class="button" @click="offerRedoLast(parentId)">{{ t('steer.redoLast') }}</button>
    </template>
  </header>
  <section v-if="branches.length" class="branches bar field" tabindex="0" :aria-label="t('branch.title')">
    <h2 v-if="!taskId" class="label">{{ t('branch.title') }}</h2>
    <div v-for="each in branches" :key="each.id" class="line wrap">
      <span class="branch line"
        ><GitBranch class="muted" /><b v-if="!taskId" class="label fixed">{{ nameOf(each) }}</b
        ><code class="clip">{{ each.branch }}</code></span
      >
      <span v-if="each.branchState && each.branchState !== 'open'" class="chip">{{
        t(`branch.${each.branchState}`)
      }}</span>
      <button v-if="!taskId" type="button" class="button small" @click="taskId = each.id">
        {{ t('review.title') }}
      </button>
      <button
        v-for="action in offered(each, ['apply', 'discard'])"
        :key="action"
        type="button"
        class="button small"
        :class="{ primary: action === 'apply' }"
        @click="offerAction(action, each)"
      >
        {{ t(`steer.${action}`) }}
      </button>
      <OriginalText v-if="each.branchError" class="error bad" :text="each.branchError">{{
        t('branch.error')
      }}</OriginalText>
    </div>
  </section>
  <NetChanges :key="taskId" :parent-id :scope="{ taskId }" :first="tab.path" />
</template>

<style scoped>
.bar {
  flex: none;
  padding: 8px 16px;
  border-bottom: 1px solid var(--line);
}
select {
  flex: 1 1 300px;
  width: 0;
}
.branches {
  overflow-y: auto;
  max-height: 30%;
  background: var(--turn-soft);
}
.branch {
  flex: 1 1 300px;
}
.error {
  width: 100%;
}
</style>
