<!-- Stands in for text that is loading. It fades in late, so that a quick load shows no flash. -->
<script setup lang="ts">
import { t } from '../locales'
</script>

<template>
  <div class="loading stack" role="status" :aria-label="t('action.loading')"><i v-for="line in 3" :key="line" /></div>
</template>

<style scoped>
.loading {
  padding: 14px 8px;
  animation: appear 0.3s 0.2s both;
}
i {
  width: 85%;
  height: 11px;
  border-radius: 6px;
  background: var(--hover);
}
i:nth-child(2) {
  width: 55%;
}
i:nth-child(3) {
  width: 70%;
}
@keyframes appear {
  from {
    opacity: 0;
  }
}
</style>
