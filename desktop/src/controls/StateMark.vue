<!-- A state as an icon, with its name beside it or for screen readers alone. -->
<script setup lang="ts">
import {
  Ban,
  Check,
  CircleAlert,
  CircleDashed,
  CircleHelp,
  CircleStop,
  CircleX,
  CornerUpRight,
  Ellipsis,
  Hourglass,
} from '@lucide/vue'
import type { Component } from 'vue'
import { t } from '../locales'
import type { State } from '../subagents/state'

defineProps<{ state: State; named?: boolean }>()

const ICONS: Record<Exclude<State, 'RUNNING'>, Component> = {
  IDLE: CircleDashed,
  WRITING: Ellipsis,
  QUEUED: CircleDashed,
  WAITING: Hourglass,
  DENIED: Ban,
  STOPPED: CircleStop,
  CUT_OFF: CircleHelp,
  ASKING: CircleAlert,
  COMPLETED: Check,
  FAILED: CircleX,
  CANCELLED: CircleStop,
  PARENT_STOPPED: CircleStop,
  CORRECTED: CornerUpRight,
}
</script>

<template>
  <span class="mark" :data-state="state" :title="t(`state.${state}`)">
    <span v-if="state === 'RUNNING'" class="pulse" />
    <component :is="ICONS[state]" v-else aria-hidden="true" />
    <span :class="{ unseen: !named }">{{ t(`state.${state}`) }}</span>
  </span>
</template>

<style>
[data-state] {
  --state: var(--muted);
}
[data-state='RUNNING'] {
  --state: var(--accent);
}
[data-state='ASKING'],
[data-state='WAITING'],
[data-state='CUT_OFF'] {
  --state: var(--ask);
}
[data-state='COMPLETED'] {
  --state: var(--good);
}
[data-state='FAILED'] {
  --state: var(--bad);
}
[data-state='CORRECTED'] {
  --state: var(--turn);
}
</style>

<style scoped>
.mark {
  position: relative;
  display: inline-flex;
  flex: none;
  align-items: center;
  gap: 5px;
  color: var(--state);
  font-size: 12px;
  font-weight: 500;
  white-space: nowrap;
}
.lucide {
  width: 14px;
  height: 14px;
}
.pulse {
  width: 8px;
  height: 8px;
  margin: 3px;
  border-radius: 50%;
  background: currentColor;
  /* In steps, so that dozens of them do not repaint the window sixty times a second. */
  animation: pulse 1.6s steps(2, jump-none) infinite;
}
@keyframes pulse {
  to {
    opacity: 0.45;
  }
}
</style>
