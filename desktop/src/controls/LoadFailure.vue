<!-- Says why something could not be loaded, and tries again when asked or when the connection is back. -->
<script setup lang="ts">
import { watch } from 'vue'
import { t } from '../locales'
import { link } from '../server/socket'

defineProps<{ reason: string }>()
const emit = defineEmits<{ retry: [] }>()
watch(link, (now) => now === 'online' && emit('retry'))
</script>

<template>
  <div class="failure line" role="alert">
    <span class="grow plain">{{ reason }}</span>
    <button type="button" class="button small" @click="emit('retry')">{{ t('action.retry') }}</button>
  </div>
</template>

<style scoped>
.failure {
  margin-block: 8px;
  padding: 8px 10px;
  border-radius: var(--radius);
  background: var(--bad-soft);
  color: var(--bad);
}
</style>
