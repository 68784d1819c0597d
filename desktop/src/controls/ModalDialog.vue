<!-- A dialog that is open for as long as it is mounted, centred or as a drawer at one side. -->
<script setup lang="ts">
import { X } from '@lucide/vue'
import { DialogContent, DialogOverlay, DialogPortal, DialogRoot, DialogTitle } from 'reka-ui'
import { t } from '../locales'
import IconButton from './IconButton.vue'

defineProps<{ title: string; side?: 'left' | 'right'; wide?: boolean }>()
const emit = defineEmits<{ close: [] }>()
</script>

<template>
  <DialogRoot open @update:open="emit('close')">
    <DialogPortal>
      <DialogOverlay class="veil" />
      <DialogContent class="modal" :class="[side ?? 'centre stack', { wide }]" :aria-describedby="undefined">
        <DialogTitle :class="{ unseen: side }">{{ title }}</DialogTitle>
        <slot />
        <!-- Last, so that the dialog's own first control takes the focus. -->
        <IconButton v-if="!side" class="closer" :icon="X" :label="t('action.dismiss')" @click="emit('close')" />
      </DialogContent>
    </DialogPortal>
  </DialogRoot>
</template>

<style>
.modal {
  position: fixed;
  z-index: 21;
  outline: 0;
  background: var(--raised);
  box-shadow: var(--shadow);

  &.centre {
    top: 16vh;
    inset-inline: 12px;
    overflow-y: auto;
    max-width: 460px;
    max-height: 80vh;
    margin-inline: auto;
    padding: 20px;
    border: 1px solid var(--line);
    border-radius: 12px;

    > h2 {
      padding-right: 24px;
      font-size: 15px;
      overflow-wrap: anywhere;
    }

    > .closer {
      position: absolute;
      top: 18px;
      right: 14px;
    }
  }

  &.wide {
    top: 5vh;
    width: fit-content;
    min-width: 240px;
    max-width: min(1100px, 100vw - 24px);
    max-height: 90vh;
  }

  &:is(.left, .right) {
    inset-block: 0;
    width: min(320px, 86vw);
  }

  &.left {
    left: 0;
  }

  &.right {
    right: 0;
  }
}
</style>
