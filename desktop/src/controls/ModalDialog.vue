<!-- A dialog that is open for as long as it is mounted, centred or as a drawer at one side. -->
<script setup lang="ts">
import { DialogContent, DialogOverlay, DialogPortal, DialogRoot, DialogTitle } from 'reka-ui'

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
      font-size: 15px;
    }
  }

  &.wide {
    top: 5vh;
    max-width: 1100px;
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
