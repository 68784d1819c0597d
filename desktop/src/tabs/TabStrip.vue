<!-- The row of tabs, which scrolls, and a menu that lists them all. -->
<script setup lang="ts">
import { ChevronDown, X } from '@lucide/vue'
import { DropdownMenuItem, DropdownMenuSeparator, TabsList, TabsTrigger } from 'reka-ui'
import { computed, nextTick, useTemplateRef, watchPostEffect } from 'vue'
import PopupMenu from '../controls/PopupMenu.vue'
import { t } from '../locales'
import type { Desk } from './desk'
import TabLabel from './TabLabel.vue'
import { keyOf, type Tab } from './tabs'

const props = defineProps<{ desk: Desk }>()
const tabs = computed(() => props.desk.tabs.value.open)
const activeKey = computed(() => props.desk.tabs.value.active)

const strip = useTemplateRef('strip')
const elementOf = (key: string): HTMLElement | null | undefined =>
  strip.value?.querySelector(`[data-tab="${CSS.escape(key)}"]`)

watchPostEffect(() => elementOf(activeKey.value)?.scrollIntoView({ block: 'nearest', inline: 'nearest' }))

const close = (tab: Tab): void => props.desk.close((other) => keyOf(other) === keyOf(tab))

async function closeByKey(tab: Tab): Promise<void> {
  close(tab)
  await nextTick()
  elementOf(activeKey.value)?.focus()
}

function scrollSideways(event: WheelEvent): void {
  ;(event.currentTarget as HTMLElement).scrollLeft += event.deltaY
}
</script>

<template>
  <div ref="strip" class="strip">
    <TabsList class="tabs" :aria-label="t('tabs.label')" @wheel.passive="scrollSideways">
      <TabsTrigger
        v-for="tab in tabs"
        :key="keyOf(tab)"
        class="tab line"
        :class="tab.kind"
        :value="keyOf(tab)"
        :data-tab="keyOf(tab)"
        :aria-keyshortcuts="tab.kind === 'chat' ? undefined : 'Delete'"
        @keydown.delete="closeByKey(tab)"
        @click.middle="close(tab)"
      >
        <TabLabel :tab :desk />
        <!-- A tab may hold no button. Delete and the menu do this for a keyboard. -->
        <span
          v-if="tab.kind !== 'chat'"
          class="close"
          aria-hidden="true"
          :title="t('tabs.close')"
          @mousedown.stop.prevent
          @click.stop="close(tab)"
        >
          <X />
        </span>
      </TabsTrigger>
    </TabsList>
    <PopupMenu v-if="tabs.length > 1">
      <template #button>
        <button type="button" class="button quiet small all" :aria-label="t('tabs.all', { n: tabs.length })">
          {{ tabs.length }}<ChevronDown />
        </button>
      </template>
      <DropdownMenuItem :disabled="desk.active.value.kind === 'chat'" @select="close(desk.active.value)">
        {{ t('tabs.close') }}
      </DropdownMenuItem>
      <DropdownMenuItem :disabled="!tabs.some(desk.isFinished)" @select="desk.close(desk.isFinished)">
        {{ t('tabs.closeFinished') }}
      </DropdownMenuItem>
      <DropdownMenuSeparator />
      <DropdownMenuItem v-for="tab in tabs" :key="keyOf(tab)" @select="desk.open(tab)">
        <TabLabel :tab :desk />
      </DropdownMenuItem>
    </PopupMenu>
  </div>
</template>

<style scoped>
.strip {
  display: flex;
  flex: none;
  align-items: center;
  box-shadow: inset 0 -1px var(--line);
}
.tabs {
  display: flex;
  flex: 1;
  overflow-x: auto;
  scroll-padding-left: 96px;
  scrollbar-width: none;
}
.tab {
  flex: 0 1 auto;
  min-width: 156px;
  max-width: 230px;
  height: 42px;
  padding: 0 6px 0 12px;
  box-shadow: inset 0 -1px var(--line);
  color: var(--muted);
  gap: 6px;
  outline-offset: -2px;
}
.tab:hover {
  background: var(--panel);
}
.tab[aria-selected='true'] {
  box-shadow: inset 0 -2px var(--accent);
  color: var(--text);
}
.chat {
  position: sticky;
  z-index: 1;
  left: 0;
  flex: none;
  min-width: 0;
  padding-inline: 16px;
  /* The other tabs scroll under it. */
  border-right: 1px solid var(--line);
  background: var(--page);
}
.diff,
.review {
  flex: none;
  min-width: 0;
}
.tab:has([data-state='ASKING']) {
  background: var(--ask-soft);
}
.close {
  display: flex;
  margin-left: auto;
  padding: 3px;
  border-radius: 5px;
}
.close:hover {
  background: var(--hover);
}
.close .lucide {
  width: 13px;
  height: 13px;
}
@media (hover: hover) {
  .tab:not(:hover, [aria-selected='true']) .close {
    opacity: 0;
  }
}
.all {
  margin-inline: 6px;
  gap: 2px;
}
</style>
