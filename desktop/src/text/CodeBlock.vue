<!-- A block of code or output that can be copied. A `bounded` one wraps its lines and scrolls. -->
<script setup lang="ts">
import CopyButton from '../controls/CopyButton.vue'
import CodeText from './CodeText.vue'

defineProps<{ code: string; language?: string; bounded?: boolean }>()
</script>

<template>
  <div class="code">
    <pre tabindex="0" :class="{ bounded, plain: bounded }"><CodeText :code :language /></pre>
    <CopyButton class="copy" :text="code" />
  </div>
</template>

<style scoped>
.code {
  position: relative;
  min-width: 0;
}
pre {
  overflow: auto;
  padding: 9px 34px 9px 12px;
  border-radius: var(--radius);
  background: var(--sunken);
  line-height: 1.6;
  tab-size: 4;
}
.bounded {
  max-height: 320px;
}
.code .copy {
  position: absolute;
  top: 6px;
  right: 6px;
  background: var(--sunken);
}
@media (hover: hover) {
  .code:not(:hover, :focus-within) .copy {
    opacity: 0;
  }
}
</style>
