// Builds the desktop with a compressed copy beside each text file, and proxies the API in development.

import vue from '@vitejs/plugin-vue'
import { defineConfig } from 'vite'
import { compression } from 'vite-plugin-compression2'

export default defineConfig({
  plugins: [vue(), compression({ algorithms: ['gzip', 'brotliCompress'], include: /\.(js|css)$/ })],
  define: {
    __VUE_OPTIONS_API__: false,
    __VUE_I18N_LEGACY_API__: false,
    __VUE_I18N_FULL_INSTALL__: false,
  },
  // The content security policy allows no `data:` address.
  build: { assetsInlineLimit: 0, reportCompressedSize: false, chunkSizeWarningLimit: 600 },
  server: { proxy: { '/api': { target: `http://${process.env.MIDCOURSE_LISTEN ?? '127.0.0.1:7420'}`, ws: true } } },
})
