<!-- Says why something could not be loaded, and offers to try again. -->
<script setup lang="ts">
import { t } from '../locales'

defineProps<{ reason: string }>()
const emit = defineEmits<{ retry: [] }>()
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
