<!-- An open session: its heading, its tabs and its right panel. -->
<script setup lang="ts">
import { Folder, GitCompareArrows, Laptop, PanelRight } from '@lucide/vue'
import { useLocalStorage } from '@vueuse/core'
import { TabsContent, TabsRoot } from 'reka-ui'
import { computed, defineAsyncComponent, onUnmounted, ref } from 'vue'
import IconButton from '../controls/IconButton.vue'
import ModalDialog from '../controls/ModalDialog.vue'
import DiffPane from '../diffs/DiffPane.vue'
import { t } from '../locales'
import type { Session } from '../server/wire'
import { drawer, treeFits } from '../shell/layout'
import PageHeader from '../shell/PageHeader.vue'
import { offer } from '../steering/offer'
import SteerDialog from '../steering/SteerDialog.vue'
import TreePanel from '../subagents/TreePanel.vue'
import ConversationPane from '../tabs/ConversationPane.vue'
import { useDesk } from '../tabs/desk'
import { keyOf, parentOf } from '../tabs/tabs'
import TabStrip from '../tabs/TabStrip.vue'
import ExecutorHint from './ExecutorHint.vue'
import ModelChip from './ModelChip.vue'
import { isScripted } from './models'
import SessionMenu from './SessionMenu.vue'
import { titleOf } from './sessions'
import SideTaskDialog from './SideTaskDialog.vue'

const ReviewPane = defineAsyncComponent(() => import('../review/ReviewPane.vue'))

const props = defineProps<{ session: Session }>()
const desk = useDesk(props.session.id)
const { active } = desk

const activeKey = computed({
  get: () => keyOf(active.value),
  set: (key) => (desk.tabs.value = { ...desk.tabs.value, active: key }),
})

onUnmounted(() => (offer.value = undefined))

const dialog = ref<'side' | 'executor'>()
const wantsTree = useLocalStorage('midcourse.panel', true)
const treeBeside = computed(() => treeFits.value && wantsTree.value)

function toggleTree(): void {
  if (treeFits.value) wantsTree.value = !wantsTree.value
  else drawer.value = 'tree'
}

function newSideTask(): void {
  drawer.value = undefined
  dialog.value = 'side'
}
</script>

<template>
  <div class="desk">
    <main class="page">
      <PageHeader :title="titleOf(session)">
        <ModelChip v-if="isScripted(session.modelName)" :name="session.modelName" />
        <span class="workspace roomy line meta" :title="session.workspace">
          <Folder /><span class="clip">{{ session.workspace.split(/[\\/]/).findLast(Boolean) }}</span>
        </span>
        <button
          v-if="session.executionMode === 'LOCAL'"
          type="button"
          class="local button quiet small"
          @click="dialog = 'executor'"
        >
          <Laptop /><span class="roomy-words">{{ t('local.chip') }}</span>
        </button>
        <button type="button" class="review button quiet small" @click="desk.review(parentOf(active))">
          <GitCompareArrows /><span class="roomy-words">{{ t('review.title') }}</span>
        </button>
        <SessionMenu :session />
        <IconButton
          large
          :icon="PanelRight"
          :label="t('subagents.panel')"
          :aria-expanded="treeBeside || drawer === 'tree'"
          @click="toggleTree"
        />
      </PageHeader>
      <TabsRoot v-model="activeKey" class="pane">
        <TabStrip :desk />
        <TabsContent :key="activeKey" :value="activeKey" class="pane" tabindex="-1">
          <DiffPane v-if="active.kind === 'diff'" :change="active.change" />
          <ReviewPane v-else-if="active.kind === 'review'" :tab="active" :desk />
          <ConversationPane v-else :tab="active" :desk />
        </TabsContent>
      </TabsRoot>
    </main>

    <TreePanel v-if="treeBeside" class="beside" :session :desk @new-side-task="newSideTask" />
    <ModalDialog v-else-if="drawer === 'tree'" :title="t('subagents.panel')" side="right" @close="drawer = undefined">
      <TreePanel :session :desk @new-side-task="newSideTask" />
    </ModalDialog>

    <SteerDialog v-if="offer" :offer @close="offer = undefined" />
    <SideTaskDialog
      v-if="dialog === 'side'"
      :parent-id="session.id"
      @started="(sessionId) => desk.open({ kind: 'side', sessionId })"
      @close="dialog = undefined"
    />
    <ModalDialog v-if="dialog === 'executor'" :title="t('local.title')" @close="dialog = undefined">
      <code class="plain">{{ session.workspace }}</code>
      <ExecutorHint />
    </ModalDialog>
  </div>
</template>

<style scoped>
.desk {
  display: flex;
  flex: 1;
  min-width: 0;
}
.pane {
  display: flex;
  flex: 1;
  flex-direction: column;
  min-height: 0;
  outline: 0;
}
.beside {
  flex: none;
  width: clamp(280px, 21vw, 360px);
}
.workspace {
  max-width: 180px;
  gap: 4px;
}
@media (max-width: 640px) {
  .roomy {
    display: none;
  }
  .roomy-words {
    position: absolute;
    clip-path: inset(50%);
  }
}
</style>
