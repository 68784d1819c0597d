<!-- A small picture that opens at its full size. -->
<script setup lang="ts">
import { useObjectUrl } from '@vueuse/core'
import { ref } from 'vue'
import ModalDialog from '../controls/ModalDialog.vue'

/** Without an `image` it holds its place, so that nothing moves when that has loaded. */
const props = defineProps<{ image?: Blob; name: string }>()
const url = useObjectUrl(() => props.image)
const open = ref(false)
</script>

<template>
  <button type="button" class="thumbnail card" :aria-label="name" :title="name" :disabled="!url" @click="open = true">
    <img v-if="url" :src="url" alt="" />
  </button>
  <ModalDialog v-if="open" :title="name" wide @close="open = false">
    <div class="whole" tabindex="0"><img :src="url" :alt="name" /></div>
  </ModalDialog>
</template>

<style scoped>
.thumbnail {
  overflow: hidden;
  width: 112px;
  height: 80px;
  background: var(--sunken);
  cursor: zoom-in;
}
.thumbnail img {
  width: 100%;
  height: 100%;
  object-fit: scale-down;
}
.whole {
  overflow: auto;
  text-align: center;
}
.whole img {
  max-width: 100%;
}
</style>
