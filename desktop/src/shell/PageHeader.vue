<!-- A page's top line, which also names the browser's tab. -->
<script setup lang="ts">
import { Menu } from '@lucide/vue'
import { watchEffect } from 'vue'
import IconButton from '../controls/IconButton.vue'
import { t } from '../locales'
import { askingCount } from '../sessions/activity'
import { drawer, sessionsFit } from './layout'

const props = defineProps<{ title: string }>()

watchEffect(() => {
  const name = [...new Set([props.title, 'Midcourse'])].join(' · ')
  document.title = askingCount.value ? `(${askingCount.value}) ${name}` : name
})
</script>

<template>
  <header class="page-header line">
    <IconButton
      v-if="!sessionsFit"
      class="opener"
      :class="{ flagged: askingCount }"
      large
      :icon="Menu"
      :label="t('sessions.title')"
      @click="drawer = 'sessions'"
    />
    <h1 class="clip grow">{{ title }}</h1>
    <slot />
  </header>
</template>

<style scoped>
.page-header {
  flex: none;
  height: var(--bar);
  padding: 0 8px 0 16px;
  border-bottom: 1px solid var(--line);
}
h1 {
  font-size: 14px;
}
.opener {
  position: relative;
  margin-left: -8px;
}
.flagged::after {
  content: '';
  position: absolute;
  top: 3px;
  right: 2px;
  padding: 4px;
  border-radius: 50%;
  background: var(--ask-fill);
}
</style>
